select upper(trim(card)) c, min(borrowed)::date, max(borrowed)::date, count(*)
from read_csv('loans.csv', header=true, types={borrowed: 'timestamp'}, timestampformat='%m/%d/%Y %H:%M:%S') where card is not null group by c
