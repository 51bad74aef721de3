"""textbook.py ENGINE JOB INPUT OUTPUT: one of examples/textbook on DuckDB or Polars."""

import string
import sys

STOP_WORDS = ("a", "an", "and", "in", "is", "it", "of", "the", "to")
TIME = r"\[\d+/\w+/\d+:(\d\d):"
PURCHASE = ["date", "time", "store", "item", "cost", "payment"]


def duckdb(job: str, src: str, out: str) -> None:
    import duckdb

    plain = "quote='', escape='', header=false, auto_detect=false, strict_mode=false"
    lines = f"read_csv('{src}', columns={{'line':'VARCHAR'}}, delim='\x01', {plain})"
    split = "unnest(string_split(replace(line, chr(9), ' '), ' '))"
    words = f"(from (select {split} w from {lines}) where w <> '')"
    ends = "^[[:punct:]]+|[[:punct:]]+$"  # Many times faster than trim() with a list of characters.
    if (
        job == "common_words"
    ):  # In one query, the filters would move down and clean every word, not each once.
        duckdb.sql(f"create table raw as select w, count(*) n from {words} group by 1")
    sql = {
        "status_counts": f"select split_part(line, ' ', 9), count(*) from {lines} group by 1 order by 1",
        "max_temperature": f"""select y, max(t) from (select line[16:19] y, line[88:92]::int t, line[93] q
            from {lines}) where t <> 9999 and q in ('0', '1', '4', '5', '9') group by 1 order by 1""",
        "phone_traffic": f"""select p, sum(u), sum(d), sum(u) + sum(d) from (select f[2] p, f[-3]::int u,
            f[-2]::int d from (select string_split(line, chr(9)) f from {lines})) group by 1 order by 1""",
        "mean_rating": f"""select movieId, avg(rating) from read_csv('{src}') group by 1
            having count(*) >= 3 order by 1""",
        "grep": f"select line from {lines} where contains(line, 'Googlebot')",
        "word_lengths": f"select length(w), count(*) from {words} group by 1 order by 1",
        "distinct_visitors": f"""select split_part(split_part(line, ' ', 7), '?', 1),
            count(distinct split_part(line, ' ', 1)) from {lines} group by 1 order by 1""",
        "store_sales": f"""select store, printf('%.2f', sum(try_cast(cost as double))) from read_csv('{src}',
            columns={dict.fromkeys(PURCHASE, "VARCHAR")}, delim='\t', {plain}) group by 1 order by 1""",
        "common_words": f"""select c, sum(n)
            from (select lower(regexp_replace(w, '{ends}', '', 'g')) c, n from raw)
            where c <> '' and c not in {STOP_WORDS} group by 1 having sum(n) >= 5 order by 1""",
        "hourly_hits": f"select regexp_extract(line, '{TIME}', 1), count(*) from {lines} group by 1 order by 1",
    }[job]
    duckdb.sql(f"copy ({sql}) to '{out}' (header false, quote '', escape '', delimiter '\t')")


def polars(job: str, src: str, out: str) -> None:
    import polars as pl

    c, line = pl.col, pl.col("line")
    lines = pl.scan_lines(src, name="line")
    words = lines.select(w=line.str.replace_all("\t", " ", literal=True).str.split(" ")).explode("w")
    words = words.filter(c("w") != "")

    def counts(frame: pl.LazyFrame, key: pl.Expr) -> pl.LazyFrame:
        return frame.select(k=key).group_by("k").len().sort("k")

    match job:
        case "status_counts":
            query = counts(lines, line.str.split(" ").list.get(8))
        case "max_temperature":
            query = (
                lines.select(
                    y=line.str.slice(15, 4), t=line.str.slice(87, 5).cast(int), q=line.str.slice(92, 1)
                )
                .filter(c("t") != 9999, c("q").is_in(list("01459")))
                .group_by("y")
                .agg(c("t").max())
                .sort("y")
            )
        case "phone_traffic":
            field = c("f").list.get
            query = (
                lines.select(f=line.str.split("\t"))
                .select(p=field(1), u=field(-3).cast(int), d=field(-2).cast(int))
                .group_by("p")
                .sum()
                .with_columns(all=c("u") + c("d"))
                .sort("p")
            )
        case "mean_rating":
            films = pl.scan_csv(src).group_by("movieId").agg(c("rating").mean(), pl.len())
            query = films.filter(c("len") >= 3).drop("len").sort("movieId")
        case "grep":
            query = lines.filter(line.str.contains("Googlebot", literal=True))
        case "word_lengths":
            query = counts(words, c("w").str.len_chars())
        case "distinct_visitors":
            field = c("f").list.get
            query = (
                lines.select(f=line.str.split(" "))
                .select(a=field(0), p=field(6).str.split("?").list.first())
                .group_by("p")
                .agg(c("a").n_unique())
                .sort("p")
            )
        case "store_sales":
            schema = dict.fromkeys(PURCHASE, pl.String) | {"cost": pl.Float64}
            sales = pl.scan_csv(src, separator="\t", has_header=False, schema=schema, null_values="n/a")
            query = sales.group_by("store").agg(c("cost").sum()).sort("store")
        case "common_words":
            cleaned = words.select(w=c("w").str.strip_chars(string.punctuation).str.to_lowercase())
            query = counts(cleaned.filter(~c("w").is_in(["", *STOP_WORDS])), c("w")).filter(c("len") >= 5)
        case "hourly_hits":
            query = counts(lines, line.str.extract(TIME))
    precision = 2 if job == "store_sales" else None
    query.sink_csv(out, separator="\t", include_header=False, quote_style="never", float_precision=precision)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
