"""composed.py JOB INPUT OUTPUT: the jobs of jobs/composed.py, on PySpark's RDDs or DuckDB."""

import os
import sys
from operator import add


def pagerank(source, out):
    """The links are partitioned once and cached, so that each round shuffles only the shares."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark import SparkConf, SparkContext

    settings = [
        ("spark.ui.enabled", "false"),
        ("spark.driver.memory", "4g"),
        ("spark.python.worker.memory", "4g"),
    ]
    context, parts = SparkContext("local[*]", "peer", conf=SparkConf().setAll(settings)), os.cpu_count()

    def friends(line):
        user, _, listed = line.partition("\t")
        return int(user), [int(friend) for friend in listed.split(",") if friend]

    def share_out(entry):
        user, (links, rank) = entry
        yield user, 0.0  # A user whom nobody lists still has a rank.
        for link in links:
            yield link, rank / len(links)

    links = context.textFile(source).map(friends).partitionBy(parts).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(20):
        shares = links.join(ranks, parts).flatMap(share_out)
        ranks = shares.reduceByKey(add, parts).mapValues(lambda total: 0.15 + 0.85 * total)
    ranks.map(lambda pair: f"{pair[0]}\t{pair[1]:.4f}").saveAsTextFile(out)


def rounds(source, out):
    import duckdb

    columns = "{'id': 'BIGINT', 'listed': 'VARCHAR'}"
    duckdb.sql(
        f"create table users as from read_csv('{source}', columns={columns}, delim='\t', header=false)"
    )
    duckdb.sql("""create table links as select id, unnest(l)::bigint link, len(l) n
                  from (select id, string_split(listed, ',') l from users);
                  create table ranks as select id, 1.0::double rank from users""")
    for _ in range(100):
        duckdb.sql("""create or replace table ranks as select id, 0.15 + 0.85 * coalesce(total, 0) rank from users left join
                      (select link id, sum(rank / n) total from links join ranks using (id) group by link) using (id)""")
    duckdb.sql(
        f"copy (select id, printf('%.4f', rank) from ranks order by id) to '{out}' (header false, delimiter '\t')"
    )


def three_tables(source, out):
    import duckdb

    sql = f"""select country, category, sum(cents * quantity) from '{source}/orders.csv' o
              join '{source}/customers.csv' c on c.id = o.customer
              join '{source}/products.csv' p on p.id = o.product group by all order by all"""
    duckdb.sql(f"copy ({sql}) to '{out}' (header false, quote '', delimiter '\t')")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
