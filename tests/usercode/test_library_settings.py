"""Which lines of a script are taken to configure a library that its steps use."""

import pytest

from mapmill.usercode.library_settings import find_library_settings


def setting_in(tmp_path, before, after=""):
    """Run a script whose steps would use `lib`. None of its other lines is really executed."""
    lines = f"if False:\n    import lib, codecs, gettext, urllib.parse\n    {before}\nrun = run; run()\n"
    (path := tmp_path / "script.py").write_text(f"{lines}if False:\n    {after or 'pass'}\n")
    found = []

    def run():
        found.append(find_library_settings({"lib", "urllib"}, [str(path)]).only_here)

    exec(compile(path.read_text(), str(path), "exec"), {"run": run})
    return found[0] and found[0].path == str(path)


@pytest.mark.parametrize(
    "line",
    [
        "lib.add(1)",
        "[lib.add(word) for word in words]",
        "list(map(lib.add, words))",
        "list(map(lambda word: lib.add(word), words))",
        "_ = lib.add(1)",
        "unused = lib.add(1)",
        "model = lib.load(); model.tune()",
        "print(lib.configure())",
        "if not lib.start(): pass",
        "from lib import add; other = add; other(1)",
        "first, lib.LEVEL = 1, 2",
        "last = urllib.parse.uses_netloc.pop()",
        "class Setup:\n        def __init__(self): lib.add(1)\n    Setup()",
        "from lib import *; add(1)",
        "table = lib.TABLE; table.add(1)",
        "setattr(lib, 'LEVEL', 1)",
        "del lib.TABLE[1]",
        "with lib.mode(3): pass",
        "urllib.parse.uses_netloc.append('s3')",
        "codecs.register_error('mine', print)",
        "gettext.install('mine')",
        "def cut(words=lib.load()): pass",
        "@lib.register\n    def plugin(): pass",
        "@lib.component('name')\n    def plugin(): pass",
        "urllib.request.install_opener(opener)",
    ],
)
def test_a_line_that_may_configure_a_library_is_found(tmp_path, line):
    assert setting_in(tmp_path, line)


@pytest.mark.parametrize(
    "line",
    [
        "words = set(lib.WORDS)",
        "class Words:\n        def map(self): lib.cut(1)\n    map(int, [])",
        "from lib import *; words = []; words.append(1); print(1)",
        "urllib.parse.urlparse('a')",
        "codecs.lookup('gbk')",
        "@lib.jit\n    def fast(): pass\n    use(fast)",
    ],
)
def test_a_line_that_cannot_configure_a_library_is_no_setting(tmp_path, line):
    assert not setting_in(tmp_path, line)


def test_a_line_after_the_run_is_no_setting(tmp_path):
    assert not setting_in(tmp_path, "pass", after="lib.plot()")


@pytest.mark.parametrize(
    ("script", "is_found"),
    [
        ("if True:\n  run()\n  later", False),
        ("def main():\n  run()\n  later\nmain()", False),
        ("for _ in 'a':\n  run()\n  later", True),
        ("def main():\n  run()\n  later\nfor _ in 'a': main()", True),
        ("def main():\n  run()\n  later\n[main() for _ in 'a']", True),
        ("def main(_):\n  run()\n  later\nlist(map(main, 'a'))", True),
        ("def main():\n  run()\n  later\nmain()\nmain()", True),
    ],
)
def test_a_later_line_counts_only_if_it_may_have_run_before(tmp_path, script, is_found):
    text = "if False: import lib\n" + script.replace("later", "False and lib.add(1)")
    text = text.replace("main", "named_by_no_other_module")  # Any mention could be another call.
    (path := tmp_path / "script.py").write_text(text)
    found = []
    run = lambda: found.append(find_library_settings({"lib"}, [str(path)]).only_here)  # noqa: E731
    exec(compile(text, str(path), "exec"), {"run": run})
    assert bool(found[0]) == is_found
