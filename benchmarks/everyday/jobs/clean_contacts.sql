with raw as (select lower(trim(email)) email, try_strptime(updated, ['%Y-%m-%d', '%m/%d/%Y', '%d %b %Y'])::date updated,
    if(contains(name, ','), string_split(name, ', ').list_reverse(), string_split(trim(name), ' ')) parts, regexp_replace(phone, '\D', '', 'g') digits,
    if(coalesce(lower(company), '') in ('', 'n/a', 'null', '-'), 'unknown', company) company
    from read_csv('contacts.csv', header=true, quote='"', escape='"', columns={name: 'varchar', email: 'varchar', phone: 'varchar', company: 'varchar', updated: 'varchar'}))
select email, unnest(max({updated: updated, name: array_to_string([upper(p[1]) || lower(p[2:]) for p in parts], ' '),
    phone: if(length(digits) = 10 or (length(digits) = 11 and digits[1] = '1'), digits[-10:-8] || '-' || digits[-7:-5] || '-' || digits[-4:], 'unknown'), company: company}))
from raw where updated is not null and regexp_full_match(email, '[a-z0-9._+-]+@[a-z0-9-]+(\.[a-z0-9-]+)+') group by 1 order by 1
