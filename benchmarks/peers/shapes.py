"""shapes.py duckdb|pyspark JOB INPUT OUTPUT: the jobs of jobs/shapes.py on a peer."""

import os
import sys
from operator import add
from pathlib import Path


def duckdb(job, source, out):
    import duckdb

    if job in ("collect", "pairs"):  # The result comes into Python, as it does from mapmill.
        lines = f"read_csv('{source}', columns={{'line':'VARCHAR'}}, delim='\x01', quote='', escape='', header=false, auto_detect=false, strict_mode=false)"
        words = f"(select unnest(string_split(replace(line, chr(9), ' '), ' ')) w from {lines})"
        pairs = duckdb.sql(f"select w, count(*) from {words} where w <> '' group by w order by w").fetchall()
        Path(out).write_text("".join(f"{word}\t{count}\n" for word, count in pairs), "utf-8")
        return
    folder = source if job == "join" else os.path.dirname(source)
    columns = (
        "{'customer':'VARCHAR','city':'VARCHAR','product':'VARCHAR','price':'DOUBLE','quantity':'BIGINT'}"
    )
    sales = f"read_csv('{folder}/sales.txt', columns={columns}, header=false, auto_detect=false)"
    customers = f"read_csv('{folder}/customers.txt', columns={{'customer':'VARCHAR','name':'VARCHAR'}}, header=false, auto_detect=false)"
    totals = f"select customer, sum(quantity) total from {sales} group by all"
    sql = {
        "tuple_keys": f"select city, product, sum(quantity) from {sales} group by all order by all",
        "float_keys": f"select price, count(*) from {sales} group by all order by all",
        "object_values": f"select customer, count(distinct product), sum(quantity) from {sales} group by all order by all",
        "sorted_values": f"select customer, array_to_string(list_sort(list(quantity)), ',') from {sales} group by all order by all",
        "partitioner": f"from ({totals}) order by customer[-1]::int % 4, customer",
        "join": f"select name, product from {sales} s join {customers} c using (customer) order by customer, product",
        "chain": f"select total, count(*) from ({totals}) group by all order by all",
        "sort": f"from read_csv('{source}', columns={{'k':'VARCHAR','v':'VARCHAR'}}, delim='\t', quote='', header=false, auto_detect=false) order by k",
    }[job]
    duckdb.sql(f"copy ({sql}) to '{out}' (header false, quote '', delimiter '\t')")


def pyspark(job, source, out):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark import SparkConf, SparkContext

    settings = [
        ("spark.ui.enabled", "false"),
        ("spark.driver.memory", "4g"),
        ("spark.python.worker.memory", "4g"),
    ]
    context = SparkContext("local[*]", "peer", conf=SparkConf().setAll(settings))

    def table(name):
        return context.textFile(f"{source}/{name}" if job == "join" else source).map(
            lambda line: line.split(",")
        )

    sales = table("sales.txt")
    quantities = sales.map(lambda f: (f[0], int(f[4])))
    rows = {
        "tuple_keys": lambda: (
            sales.map(lambda f: ((f[1], f[2]), int(f[4]))).reduceByKey(add).map(lambda p: (*p[0], p[1]))
        ),
        "float_keys": lambda: sales.map(lambda f: (float(f[3]), 1)).reduceByKey(add),
        "object_values": lambda: (
            sales.map(lambda f: (f[0], {"product": f[2], "quantity": int(f[4])}))
            .groupByKey()
            .map(lambda g: (g[0], len({s["product"] for s in g[1]}), sum(s["quantity"] for s in g[1])))
        ),
        "sorted_values": lambda: quantities.groupByKey().mapValues(lambda v: ",".join(map(str, sorted(v)))),
        "partitioner": lambda: quantities.reduceByKey(add, 4, lambda customer: int(customer[-1])),
        "join": lambda: table("customers.txt").map(tuple).join(sales.map(lambda f: (f[0], f[2]))).values(),
        "chain": lambda: quantities.reduceByKey(add).map(lambda p: (p[1], 1)).reduceByKey(add),
        "sort": lambda: context.textFile(source).map(lambda line: (line[:10], line[11:])).sortByKey(),
    }[job]()
    rows.mapPartitions(sorted).map(lambda row: "\t".join(map(str, row))).saveAsTextFile(out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
