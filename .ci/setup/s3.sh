# SeaweedFS, an S3 server, from conda-forge, for tests/cluster.
seaweedfs=${MAPMILL_TEST_TOOLS:-$HOME/.cache/mapmill-test}/seaweedfs
if [ ! -x "$seaweedfs/bin/weed" ]; then
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$seaweedfs" -c conda-forge seaweedfs
  else
    echo "SeaweedFS needs micromamba, so the S3 tests will be skipped" >&2
  fi
fi
