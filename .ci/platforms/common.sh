# What the platform scripts share. A script defines `install_python` and `install_packages`, lists its
# `tests`, and calls `main`. Each script takes these arguments:
#
#   (none)             Run the smoke jobs and the listed tests.
#   setup              Only install. The other uses do that too, and all reuse what is there.
#   smoke [JOB...]     Run the smoke jobs, and compare their output with this machine's.
#   python ARGUMENT... Run that platform's Python on this checkout, as in `python -m pytest tests/jobs`.
#
# They need the development environment activated, and micromamba on the PATH.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scripts=$root/.ci/platforms
tools=${MAPMILL_TEST_TOOLS:-$HOME/.cache/mapmill-test}
# An environment imports mapmill from one checkout, so each checkout has its own.
platforms=$tools/platforms-$(md5sum <<<"$root" | cut -c1-8)
# Without cached bytecode, each of the many processes would compile its imports again.
unset PYTHONDONTWRITEBYTECODE

# The tests of code that reads, copies or imitates Python code. Every version of Python must run them.
version_tests=(tests/compiler tests/usercode/test_{effects,generated_methods}.py tests/jobs/test_words.py)

conda_python() {
  local platform=$1 version=$2
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed, to install Python $version from conda-forge" >&2
    exit 1
  fi
  # With a package cache of its own, it can run while the servers for the other tests are installed.
  CONDA_PKGS_DIRS=$tools/conda-packages \
    micromamba create -q -y -p "$home/conda" --platform "$platform" -c conda-forge "python=$version"
}

# Install mapmill's dependencies and pytest. The arguments go to uv.
dependencies() {
  uv pip install -q -r "$root/pyproject.toml" pytest pytest-xdist "$@"
}

# Each half runs again only if its recipe has changed.
set_up() {
  local wanted
  wanted=$(declare -f install_python native_python | md5sum)
  if [ "$wanted" != "$(cat "$home/has-python" 2>/dev/null)" ]; then
    rm -rf "$home"
    mkdir -p "$home"
    install_python
    echo "$wanted" >"$home/has-python"
  fi
  wanted=$({ declare -f install_packages dependencies && cat "$root/pyproject.toml"; } | md5sum)
  if [ "$wanted" != "$(cat "$home/has-packages" 2>/dev/null)" ]; then
    install_packages
    echo "$wanted" >"$home/has-packages"
  fi
}

# The development environment makes the input and the expected output, once for each state of the source.
smoke() {
  local state
  state=$(find src examples "$scripts/smoke.py" -name '*.py' | sort | xargs -d '\n' cat | md5sum | cut -c1-12)
  local data=$platforms/smoke/$state
  (
    flock 9 # Platforms may run side by side.
    if [ ! -e "$data/is-complete" ]; then
      rm -rf "$platforms/smoke"
      python "$scripts/smoke.py" prepare "$data"
      touch "$data/is-complete"
    fi
  ) 9>"$platforms/smoke.lock"
  "$home/python" "$scripts/smoke.py" check "$data" "$home/smoke" "$@"
}

run_tests() {
  "$home/python" -m pytest -q -rfE -n auto -p no:cacheprovider "${tests[@]}"
}

check() {
  smoke
  run_tests
}

main() {
  local name=$1 action=${2:-check}
  shift $(($# > 1 ? 2 : 1))
  home=$platforms/$name
  set_up
  case $action in
    setup) ;;
    python) "$home/python" "$@" ;;
    check | smoke)
      cd "$root"
      echo "== $name"
      "$action" "$@"
      echo "== $name passed in $SECONDS s"
      ;;
    *)
      echo "$0 takes setup, smoke or python, not $action" >&2
      exit 2
      ;;
  esac
}

# For platforms on which Python runs natively.
native_python() {
  conda_python linux-64 "$1"
  # Python 3.11.0 would load the bytecode of another 3.11, which does not match what it makes of the source.
  cat >"$home/python" <<SHELL
#!/bin/sh
PYTHONPYCACHEPREFIX="$home/bytecode" exec "$home/conda/bin/python" "\$@"
SHELL
  chmod +x "$home/python"
  echo "$root/src" >"$("$home/python" -c 'import site; print(site.getsitepackages()[0])')/checkout.pth"
}
