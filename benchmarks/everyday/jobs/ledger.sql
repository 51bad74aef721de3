select account, month, net, round(net * 0.19, 2) from (
    select account, day[:7] as month, sum(if(side = 'C', amount, -amount)) net
    from read_csv('ledger.csv', delim=';', header=true, columns={day: 'varchar', account: 'varchar', side: 'varchar', amount: 'decimal(18,2)'}) group by 1, 2) order by 1, 2
