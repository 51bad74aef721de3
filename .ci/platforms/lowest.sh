#!/usr/bin/env bash
# The oldest Python and the oldest dependencies that pyproject.toml allows. common.sh has the arguments.
source "$(dirname "$0")/common.sh"

# Between them, these use every dependency.
tests=("${version_tests[@]}" tests/{columns,formats,kernels,storage} tests/usercode/test_copies.py)
tests+=(tests/jobs/test_{html,search}.py tests/compat/test_streaming.py tests/report/test_console.py)
tests+=(tests/runtime/test_{api,overwrite}.py tests/cluster/test_{dask,folder_markers,hdfs}.py)

install_python() { native_python 3.11.0; }

# Each lower bound becomes an exact version, so a bound that cannot be installed is an error.
install_packages() {
  python - "$root/pyproject.toml" >"$home/lowest.txt" <<'PYTHON'
import sys, tomllib

with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
extras = [listed for name, listed in project["optional-dependencies"].items() if name not in ("test", "dev")]
for requirement in sum(extras, project["dependencies"]):
    versions, semicolon, marker = requirement.partition(";")
    print(versions.replace(">=", "==") + semicolon + marker)
PYTHON
  dependencies --python "$home/conda/bin/python" -r "$home/lowest.txt" duckdb pandas polars
}

main lowest "$@"
