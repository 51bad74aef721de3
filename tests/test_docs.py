"""Run the manual. Each page's `python` and `sh` blocks run in order, in a fresh folder with the examples.

A `text` block straight after one is what it must print. What cannot run here is fenced `console` or `py`.
"""

import doctest
import importlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, mapmill, python

from mapmill.cli import mapmill as commands

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)

# A block that opens with "# name.py" is a file for the reader to save.
RUNNER = """
import contextlib, io, json, linecache, re, subprocess, sys
sys.path.insert(0, "")
blocks, printed, page = json.load(sys.stdin), [], {"__name__": "__main__"}
for number, (language, code) in enumerate(blocks):
    if language == "sh":
        done = subprocess.run(["bash", "-ec", code], stdout=subprocess.PIPE, encoding="utf-8")
        assert done.returncode == 0, code
        printed.append(done.stdout)
    elif saved := re.match(r"# (\\w+\\.py)\\n", code):
        open(saved[1], "w", encoding="utf-8").write(code)
        printed.append("")
    else:
        linecache.cache[f"<{number}>"] = len(code), None, code.splitlines(True), f"<{number}>"
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, f"<{number}>", "exec"), page)
        printed.append(output.getvalue())
print(json.dumps(printed))
"""


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_every_block_runs_and_prints_what_the_page_shows(page, tmp_path):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    if sys.platform == "win32" and any(language == "sh" for language, *_ in blocks):
        pytest.skip("the page's commands are written for a POSIX shell")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = python("-c", RUNNER, input=json.dumps([block[:2] for block in blocks]), cwd=tmp_path, env=path)
    for (_, code, shown), printed in zip(blocks, json.loads(done.stdout), strict=True):
        assert not shown or printed == shown, code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_both_readmes_list_every_page():
    for readme in ("README.md", "README.zh.md"):
        text = (ROOT / readme).read_text("utf-8")
        assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in text] == []


@pytest.mark.parametrize("command", ["", *commands.list_commands(None)])
def test_help_ends_with_an_example(command):
    last_paragraph = mapmill(*command.split(), "--help").stdout.strip().split("\n\n")[-1]
    assert "Example" in last_paragraph
    assert f"mapmill {command}" in last_paragraph


def test_the_shell_completes_commands_and_flags():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return mapmill(env={"_MAPMILL_COMPLETE": "bash_complete", **words}).stdout.split()

    assert completions("mapmill wor") == ["plain,wordcount"]
    assert completions("mapmill index --overw") == ["plain,--overwrite"]


@pytest.mark.parametrize(
    "module", [p for p in (ROOT / "src").rglob("*.py") if b">>> " in p.read_bytes()], ids=lambda p: p.stem
)
def test_docstring_examples(module):
    name = ".".join(module.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted > failed == 0
