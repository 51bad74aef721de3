#!/usr/bin/env bash
# Windows CPython, with Windows wheels, under Wine. common.sh has the arguments.
source "$(dirname "$0")/common.sh"
version=${WINDOWS_PYTHON:-3.12}
wine=/usr/lib/wine/wine64

# Starting a process is slow under Wine, so these are the quick tests of paths, pipes and machine code.
tests=("${version_tests[@]}" tests/{columns,storage} tests/kernels/test_{kernels,translate}.py)
tests+=(tests/jobs/test_{index,search}.py tests/formats/test_{input_lines,parquet_format}.py)
tests+=(tests/runtime/test_{api,overwrite,scratch}.py tests/compat/test_streaming.py)
tests+=(tests/runtime/test_faults.py::test_a_lost_task_is_retried_with_the_same_result)
# Wine 8 cannot load cramjam or rjieba, which need bcryptprimitives.dll. The second test opens 50,000 files.
tests+=(--ignore=tests/storage/test_hadoop_blocks.py -k "not across_the_batches_of_a_large_file")

export WINEPREFIX=$platforms/windows-$version/wine WINEDEBUG=-all LANG=${LANG:-C.UTF-8}
# This turns off .NET, the browser, Wine's own C++ runtime, and the debugger for which a crash would wait.
export WINEDLLOVERRIDES="mscoree,mshtml,msvcp140,concrt140,vcomp140,winedbg.exe="

install_python() {
  [ -x $wine ] || "$root/.ci/apt-install" wine wine64
  conda_python win-64 "$version"
  $wine winecfg -v win10 </dev/null >/dev/null 2>&1

  # A PC need not have the Visual C++ Redistributable. Of its files, Python's installer brings only vcruntime.
  find "$home/conda" \( -name 'msvcp140*' -o -name 'concrt140*' -o -name 'vcomp140*' \) -delete

  # Wine 8 lacks WMI's VariantToString and CopyFile2. It also reports success for a symlink that it has not
  # made, so symlinks are refused as Windows refuses them to an ordinary user.
  rm "$home/conda/DLLs/_wmi.pyd"
  sed -i 's/hasattr(_winapi, "CopyFile2")/False/' "$home/conda/Lib/shutil.py"
  cat >"$home/conda/Lib/sitecustomize.py" <<'PYTHON'
import os
def symlink(*_, **__):
    raise OSError(22, "A required privilege is not held by the client", None, 1314)
os.symlink = symlink
PYTHON
  echo "Z:$root/src" >"$home/conda/Lib/site-packages/checkout.pth"

  # NumPy needs Microsoft's ucrtbase, which comes with this Python. The output goes through a pipe, because
  # Python fails to start with "Invalid handle" when Wine's output is a file.
  cat >"$home/python" <<SHELL
#!/usr/bin/env bash
set -o pipefail
export PYTHONPYCACHEPREFIX="Z:$home/bytecode" # What pytest caches holds paths, so Linux cannot share it.
WINEDLLOVERRIDES="\$WINEDLLOVERRIDES;ucrtbase=n,b" $wine "\$(dirname "\$0")/conda/python.exe" "\$@" </dev/null 2>&1 | cat
SHELL
  chmod +x "$home/python"
}

install_packages() {
  dependencies --python-platform windows --python-version "$version" --target "$home/conda/Lib/site-packages"
}

main "windows-$version" "$@"
