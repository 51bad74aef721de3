# An S3 server for tests/cluster: SeaweedFS from conda-forge or, where that cannot be had, moto's.
tools=${MAPMILL_TEST_TOOLS:-$HOME/.cache/mapmill-test}
if [ ! -x "$tools/seaweedfs/bin/weed" ] && command -v micromamba >/dev/null; then
  micromamba create -q -y -p "$tools/seaweedfs" -c conda-forge seaweedfs || echo "no SeaweedFS here; using moto" >&2
fi
if [ ! -x "$tools/seaweedfs/bin/weed" ] && [ ! -x "$tools/moto/bin/moto_server" ]; then
  # In an environment of its own, since it and s3fs want different versions of botocore.
  python3 -m venv --clear "$tools/moto"
  "$tools/moto/bin/pip" install --quiet "moto[s3]" flask flask-cors
fi
