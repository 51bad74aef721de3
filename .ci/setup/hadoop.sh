# Real Hadoop, for tests/compat/test_real_hadoop.py. Its jars come from Maven Central.
# The Streaming jar there is that of 2.10.2, which runs on the 3.5.0 client with an old commons-cli.
if ! command -v javac > /dev/null || ! command -v mvn > /dev/null; then
  .ci/apt-install default-jdk-headless maven
fi
export MAPMILL_HADOOP_JARS="$VIRTUAL_ENV/hadoop"
for artifact in org.apache.hadoop:hadoop-client-{api,runtime}:3.5.0 org.xerial.snappy:snappy-java:1.1.10.4 \
  org.apache.hadoop:hadoop-streaming:2.10.2 commons-cli:commons-cli:1.2 \
  at.yawk.lz4:lz4-java:1.10.4 org.slf4j:{slf4j-api,slf4j-nop,jcl-over-slf4j}:2.0.17; do
  mvn --quiet --batch-mode dependency:copy -Dartifact="$artifact" -DoutputDirectory="$MAPMILL_HADOOP_JARS"
done
