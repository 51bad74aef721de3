select concat_ws(chr(9), f[1], f[2], f[3], replace(f[4], ' ', ''), f[5], f[6], f[7], f[8], f[9], if(len(f) > 9, array_to_string(f[10:], '&'), null))
from (select string_split(line, chr(9)) f from read_csv('videos.txt', columns={line: 'varchar'}, delim=chr(1), quote='', header=false)) where len(f) >= 9
