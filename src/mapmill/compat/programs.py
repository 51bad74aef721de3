"""Turn the text of a command into the arguments that start it, on any operating system."""

from __future__ import annotations

import codecs
import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from mapmill import UsageError

_BY_SUFFIX = {".py": "python", ".sh": "sh"}
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}


def split_words(command: str) -> tuple[str, ...]:
    """Split a command as Hadoop does: at spaces and around quotes.

    A backslash escapes nothing, and a pair of quotes with nothing in it is dropped.
    """
    words = []
    for double, single, bare, stray in re.findall(r"""("[^"]*")|('[^']*')|([^ "']+)|(["'])""", command):
        if stray:
            raise UsageError(f"a {stray} is never closed in: {command}")
        words.append(bare or (double or single)[1:-1])
    if not (words := list(filter(None, words))):
        raise UsageError("a command is empty")
    return tuple(words)


def resolve_command(words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
    """The arguments for `subprocess`, with the program's full path and its interpreter if it has one."""
    program, *arguments = command = _located(words, folder, environment)
    if Path(program).stem not in _SHELLS:
        return command
    # A shell treats the CR of a Windows line end as part of a word. So a script that has such line ends
    # is passed to the shell as text, without them.
    options = list(takewhile(re.compile("-[euxv]+").fullmatch, arguments))
    rest = arguments[len(options) :]
    if rest and os.path.isfile(script := folder / rest[0]):
        text = script.read_bytes()
        if text.partition(b"\n")[0].endswith(b"\r"):
            plain = text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
            return [program, *options, "-c", os.fsdecode(plain), *rest]
    return command


def _located(words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Look for the program in the task's folder, and then on the PATH."""
    program, *arguments = words
    search_path = environment.get("PATH")
    own = folder / program
    if not own.is_file():
        return [_installed(program, search_path), *arguments]
    if interpreter := _interpreter(own):
        name, *options = interpreter
        if not (folder / name).is_file():
            name = _installed(PurePosixPath(name).name, search_path)
        return [str(folder / name), *options, str(own), *arguments]
    if not os.access(own, os.X_OK):
        own.chmod(own.stat().st_mode | 0o111)
    return [str(own), *arguments]


def _interpreter(script: Path) -> list[str]:
    """The interpreter that a script's #! line or suffix names, with its options.

    Windows ignores the #! line, and Linux fails on one with a CR or a byte-order mark, so we read it here.
    """
    with script.open("rb") as file:
        line = file.readline(1024).removeprefix(codecs.BOM_UTF8)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if words and words[0].endswith("/env") and not any("=" in word for word in words):
        words = [word for word in words[1:] if word != "-S"]
    return words or _BY_SUFFIX.get(script.suffix, "").split()


def _installed(program: str, search_path: str | None) -> str:
    found = shutil.which(program, path=search_path)
    # On Windows, `python` and `python3` are often stubs that open the app store.
    if program in ("python", "python3") and (not found or sys.platform == "win32"):
        return sys.executable
    if not found:
        raise FileNotFoundError(errno.ENOENT, f"{program} is neither a file of the job nor on the PATH")
    return os.path.abspath(found)
