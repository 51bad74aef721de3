select class || '_' || name, printf('平均分:%.2f 最高分:%d 不及格:%d', avg(score), max(score), count(*) filter (score < 60))
from read_csv('scores.txt', delim=' ', header=false, nullstr='缺考', columns={class: 'varchar', name: 'varchar', course: 'varchar', score: 'int'})
where score is not null group by class, name
