#!/usr/bin/env bash
# Arm, under qemu: first as Linux runs it, then with the object code that a Mac would get.
# It is too slow for CI. Run it whenever code generation changes. common.sh has the arguments.
source "$(dirname "$0")/common.sh"
version=3.12

tests=(tests/kernels/test_kernels.py tests/kernels/test_translate.py tests/compiler)

install_python() {
  if ! command -v qemu-aarch64 >/dev/null || [ ! -d /usr/aarch64-linux-gnu/lib ]; then
    "$root/.ci/apt-install" qemu-user libc6-arm64-cross
  fi
  conda_python linux-aarch64 $version
  echo "$root/src" >"$home/conda/lib/python$version/site-packages/checkout.pth"
  ln -s "$scripts/as_apple.py" "$home/conda/lib/python$version/sitecustomize.py"

  # With -0, this script becomes sys.executable, so that child processes run under qemu too.
  cat >"$home/conda/bin/emulated" <<SHELL
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu -0 "\$0" "\$(dirname "\$0")/python$version" "\$@"
SHELL
  # qemu misreports when a process started, so a native job would take these jobs' scratch for abandoned.
  mkdir "$home/tmp"
  cat >"$home/python" <<'SHELL'
#!/bin/sh
export TMPDIR="$(dirname "$0")/tmp" QEMU_CPU=neoverse-n1
[ -z "$AS_APPLE" ] || QEMU_CPU=max,sve=off,pauth-impdef=on
exec "$(dirname "$0")/conda/bin/emulated" "$@"
SHELL
  chmod +x "$home/python" "$home/conda/bin/emulated"
}

install_packages() {
  dependencies --python-platform aarch64-manylinux_2_28 --python-version $version \
    --target "$home/conda/lib/python$version/site-packages"
}

check() {
  echo "-- ELF, for the Neoverse N1"
  smoke
  run_tests
  echo "-- Mach-O, for the Apple M1"
  export AS_APPLE=1
  smoke
  run_tests
}

main arm "$@"
