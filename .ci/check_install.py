"""Install mapmill as users do, into clean environments outside the checkout, and run the three jobs.

It installs a built wheel and a git URL, and runs each from a package folder that is read-only.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, encoding="utf-8", **options
    ).stdout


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
        for number, (name, source) in enumerate(sources.items()):
            environment = work / f"environment-{number}"
            run(*UV, "venv", "--python", sys.executable, environment)
            run(*UV, "pip", "install", "--python", environment, source)
            check_jobs(environment, work)
            print(f"Installed from a {name}, the three jobs run")


if __name__ == "__main__":
    main()
