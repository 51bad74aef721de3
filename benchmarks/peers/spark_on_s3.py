"""spark_on_s3.py JOB INPUT OUTPUT: the jobs of slow_store.py, on PySpark's DataFrames and Hadoop's S3A."""

import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

job, source, out = sys.argv[1:]
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
settings = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.driver.memory": "4g",
    "spark.driver.extraClassPath": str(Path(sys.prefix).parent / "s3a/*"),
    "spark.sql.shuffle.partitions": "8",
    "spark.hadoop.fs.s3a.endpoint": os.environ["AWS_ENDPOINT_URL"],
    "spark.hadoop.fs.s3a.endpoint.region": os.environ["AWS_DEFAULT_REGION"],
    "spark.hadoop.fs.s3a.path.style.access": "true",
    "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "spark.hadoop.fs.s3a.access.key": os.environ["AWS_ACCESS_KEY_ID"],
    "spark.hadoop.fs.s3a.secret.key": os.environ["AWS_SECRET_ACCESS_KEY"],
    # SeaweedFS refuses the conditional copy of a file that was uploaded in pieces.
    "spark.hadoop.fs.s3a.change.detection.mode": "none",
    # S3A's own committers need spark-hadoop-cloud, which PySpark lacks. This one copies each part once.
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
}
lines = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate().read.text(source)
if job == "sort":
    fields = F.split("value", "\t", 2)
    pairs = lines.select(fields[0].alias("key"), F.coalesce(F.get(fields, 1), F.lit("")).alias("rest"))
    pairs = pairs.repartition(8, "key")
else:
    words = lines.select(F.explode(F.split("value", r"(?U)[\s\x1c-\x1f]+")).alias("key")).where("key != ''")
    pairs = words.groupBy("key").agg(F.count("*").alias("rest"))
pairs.sortWithinPartitions("key").select(F.concat_ws("\t", "key", "rest")).write.text(out)
