# Hadoop's NameNode and DataNode, from Maven Central, for tests/cluster.
hdfs_jars=${MAPMILL_TEST_TOOLS:-$HOME/.cache/mapmill-test}/hdfs
if ! command -v mvn >/dev/null; then
  .ci/apt-install maven
fi
if [ ! -d "$hdfs_jars" ]; then
  hdfs_project=$(mktemp -d)
  {
    echo "<project><modelVersion>4.0.0</modelVersion>"
    echo "<groupId>test</groupId><artifactId>hdfs</artifactId><version>1</version><dependencies>"
    for artifact in hadoop-hdfs hadoop-hdfs-client hadoop-common; do
      echo "<dependency><groupId>org.apache.hadoop</groupId><artifactId>$artifact</artifactId>"
      echo "<version>3.5.0</version></dependency>"
    done
    echo "</dependencies></project>"
  } >"$hdfs_project/pom.xml"
  mvn -q -B -f "$hdfs_project/pom.xml" dependency:copy-dependencies -DoutputDirectory="$hdfs_project/jars"
  mkdir -p "$(dirname "$hdfs_jars")"
  mv "$hdfs_project/jars" "$hdfs_jars"
  rm -r "$hdfs_project"
fi
