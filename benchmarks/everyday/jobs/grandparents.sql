with family as (select distinct * from read_csv('family.txt', delim=' ', header=true, all_varchar=true))
select a.child, b.parent from family a join family b on a.parent = b.child
