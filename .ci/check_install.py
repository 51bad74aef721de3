"""Install mapmill as users do, into clean environments outside the checkout, and run the three jobs.

It installs a built wheel and a git URL, on each supported Python that can be found, and runs them
from a package folder that is read-only. It also runs the tests whose result depends on Python's version.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSIONS = ("3.11", "3.12", "3.13")
VERSION_DEPENDENT_TESTS = ["vectorize", "jobs/test_words.py"]
VERSION_DEPENDENT_TESTS += [f"engine/test_{name}.py" for name in ("api", "copies", "errors")]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, encoding="utf-8", **options
    ).stdout


def find_python(version):
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    for candidate in (*from_pyenv, shutil.which(f"python{version}")):
        if candidate and subprocess.run([candidate, "-V"], capture_output=True).returncode == 0:
            return candidate
    return None


def read_only(folder):
    """A command prefix under which `folder` cannot be written, even by root."""
    if os.getuid():
        run("chmod", "-R", "a-w", folder)
        return []
    return ["unshare", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', folder]


def check_jobs(environment, work):
    [package] = environment.glob("lib/*/site-packages/mapmill")
    assert (package / "py.typed").exists()
    mapmill = [*read_only(package), environment / "bin/mapmill"]
    # The cache starts empty, and the large input makes the installed copy compile its kernels.
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": work, "env": settings | {"MAPMILL_CACHE": str(work / "cache")}}
    text = "".join(f"w{n * n % 9973} común\n" for n in range(200_000))
    (work / "large.txt").write_text(text, "utf-8")
    (work / "a.txt").write_text("x y x")
    (work / "friends.txt").write_text("A:C\nB:C\n")
    counts = "".join(f"{word}\t{count}\n" for word, count in sorted(Counter(text.split()).items()))
    assert run(*mapmill, "--version", **options).startswith("mapmill ")
    assert run(*mapmill, "wordcount", "-q", "large.txt", "-", **options) == counts
    assert run(*mapmill, "index", "-q", "a.txt", "-", **options) == "x\ta.txt-2\ny\ta.txt-1\n"
    assert run(*mapmill, "friends", "-q", "friends.txt", "-", **options) == "A,B\tC\n"
    run("chmod", "-R", "u+w", package)


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run(*UV, "build", "--wheel", "--out-dir", work, ROOT)
        sources = {"wheel": next(work.glob("*.whl")), "git URL": f"git+{ROOT.as_uri()}"}
        for version in VERSIONS:
            if not (python := find_python(version)):
                print(f"Python {version} is not installed, so it is not checked")
                continue
            for name, source in sources.items():
                environment = work / f"{version}-{name[:3]}"
                run(*UV, "venv", "--python", python, environment)
                run(*UV, "pip", "install", "--python", environment, source)
                check_jobs(environment, work)
                print(f"Python {version}, from a {name}: the three jobs run")
            if not sys.version.startswith(version):
                run(*UV, "pip", "install", "--python", environment, "pytest", "pytest-xdist")
                pytest = [environment / "bin/python", "-m", "pytest", "-q", "-n", "auto"]
                subprocess.run([*pytest, *VERSION_DEPENDENT_TESTS], check=True, cwd=ROOT / "tests")


if __name__ == "__main__":
    main()
