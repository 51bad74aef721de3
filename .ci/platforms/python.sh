#!/usr/bin/env bash
# python.sh VERSION: that CPython on Linux, with the newest dependencies. common.sh has the other arguments.
source "$(dirname "$0")/common.sh"
version=${1:?give a version of Python, such as 3.15}
shift

tests=("${version_tests[@]}")
# What a new Python or a new dependency breaks stays broken in later ones, so the newest runs the most.
if [ "$version" = 3.15 ]; then
  tests+=(tests/{columns,formats,kernels} tests/usercode/test_{copies,mistakes,scripts_and_notebooks}.py)
  tests+=(tests/compat/test_mrjob_classes.py tests/runtime/test_api.py)
fi

install_python() { native_python "$version"; }
install_packages() { dependencies --python "$home/conda/bin/python" --extra chinese duckdb pandas polars; }

main "python-$version" "$@"
