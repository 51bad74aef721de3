select label, count(*), printf('%.3f', avg(f0) + avg(f1) + avg(f2) + avg(f3) + avg(f4) + avg(f5) + avg(f6) + avg(f7) + avg(f8) + avg(f9) + avg(f10) + avg(f11) + avg(f12) + avg(f13) + avg(f14) + avg(f15)),
    printf('%.3f', greatest(stddev_pop(f0), stddev_pop(f1), stddev_pop(f2), stddev_pop(f3), stddev_pop(f4), stddev_pop(f5), stddev_pop(f6), stddev_pop(f7), stddev_pop(f8), stddev_pop(f9), stddev_pop(f10), stddev_pop(f11), stddev_pop(f12), stddev_pop(f13), stddev_pop(f14), stddev_pop(f15)))
from read_csv('samples.csv', header=true) group by 1 order by 1
