# Real mrjob, for tests/compat/test_real_mrjob.py. It has an environment of its own, so that the other
# tests show that MRJob classes run without it. It imports only up to Python 3.11.
if python -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then
  python -m venv "$VIRTUAL_ENV/mrjob"
  export MAPMILL_MRJOB_PYTHON="$VIRTUAL_ENV/mrjob/bin/python"
  "$MAPMILL_MRJOB_PYTHON" -m pip install --quiet mrjob==0.7.4 warcio  # One of its examples reads WARC files.
fi
