"""The built-in jobs with their options, each on a large and a tiny input; and search."""

import html
import json
import lzma
import random
import subprocess
from pathlib import Path

from harness import DATA, HERE, HOME, MAPMILL, PEER_PYTHON, ROOT, SHARED, Row, made, output_lines, unordered

PEERS = [PEER_PYTHON, HERE / "peers/builtin_jobs.py"]
LINUX = HOME / "deb/linux-source-6.1"
SAMPLES = ROOT / "examples/data"
STOP_WORDS = SAMPLES / "stop-words.txt"


def write_chinese(folder, files=8, lines=25_000):
    """Sentences of the words in Linux's Chinese documentation, each as frequent as it is there."""
    import rjieba

    pages = sorted((LINUX / "Documentation/translations/zh_CN").rglob("*.rst"))
    words = [word for page in pages for word in rjieba.cut(page.read_text()) if word.isalpha()]
    words, rng = [word for word in words if not word.isascii()], random.Random(0)
    folder.mkdir()
    for number in range(files):
        sentences = ("，".join("".join(rng.choices(words, k=8)) for _ in range(4)) for _ in range(lines))
        (folder / f"{number}.txt").write_text("。\n".join(sentences))


def write_pages(folder):
    """The dictionary's entries as pages of about 30 KB, with links, emphasis, a menu and a script."""
    entries, rng = (DATA / "prose.txt").read_text().replace("\xad", "").split("\n\n"), random.Random(0)
    menu = "".join(f'<li><a href="/{letter}">{letter}</a></li>\n' for letter in "abcdefghijklm")
    marks = ["{}"] * 18 + ['<a href="/entry">{}</a>', "<em>{}</em>"]
    folder.mkdir()
    for start in range(0, len(entries), 120):
        paragraphs = (
            " ".join(rng.choice(marks).format(html.escape(word)) for word in entry.split())
            for entry in entries[start : start + 120]
        )
        body = "".join(f'<p class="entry">{paragraph}</p>\n' for paragraph in paragraphs)
        head = f"<title>Page {start}</title>\n<script>let page = {start};</script>"
        (folder / f"{start}.html").write_text(f"<!doctype html>{head}<ul>{menu}</ul>\n{body}")


def write_facebook(path):
    path.write_bytes(lzma.decompress((SHARED / "data/facebook-edges.txt.xz").read_bytes()))


def write_sparse_edges(path):
    """A million people with four friends each, on average."""
    rng = random.Random(0)
    path.write_text("".join(f"{rng.randrange(10**6)} {rng.randrange(10**6)}\n" for _ in range(2 * 10**6)))


def write_linux_index(folder):
    flags = "--pattern", r"\w+", "--errors", "replace", "--positions"
    subprocess.run([*MAPMILL, "index", *flags, LINUX, folder], check=True)


def tiny(name, text):
    return made(f"tiny-{name}", lambda path: path.write_text(text))


def rows(name, job, flags, settings, large, small="tiny", peers=("duckdb", "polars"), digest=unordered):
    engines = {"mapmill": [*MAPMILL, {"words": "wordcount"}.get(job, job), *flags, "{in}", "{out}"]}
    engines |= {peer: [*PEERS, peer, job, "{in}", "{out}", json.dumps(settings)] for peer in peers}
    return [Row(f"{job}/{name}", large, engines, digest), Row(f"tiny/{job}-{name}", small, engines, digest)]


def in_order(out):
    return list(output_lines(out))


def table_total(form):
    """Writers quote differently, so tables are compared by their rows and their sum of counts."""

    def digest(out):
        from pyarrow import csv, json, parquet

        read = {"csv": csv.read_csv, "jsonl": json.read_json, "parquet": parquet.read_table}[form]
        counts = read(next(out.glob("part-*")) if out.is_dir() else out)["count"]
        return len(counts), int(counts.to_numpy().sum())

    return digest


def search(name, query, pattern, *flags):
    def paths(out):
        return {line.split("\t")[0].removeprefix(f"{LINUX}/") for line in out.read_text().splitlines()}

    same_files = ["--no-ignore", "--follow", "--text", "--glob", "!_*"]
    engines = {
        "mapmill": [*MAPMILL, "search", "{in}", query],
        "ripgrep": ["rg", "--files-with-matches", "--word-regexp", *same_files, *flags, pattern, LINUX],
    }
    return Row(f"search/{name}", made("linux-positions", write_linux_index), engines, paths)


def files_with_some_words(out: Path):
    words = ["struct", "return", "0;", "spin_lock_irqsave(&lp->lock,", "the"]
    if (out / "meta.json").exists():
        return json.loads(subprocess.check_output([*PEERS, "tantivy", "frequencies", out, *words]))
    starts = tuple(f"{word}\t".encode() for word in words)
    found = dict(line.decode().split("\t") for line in output_lines(out) if line.startswith(starts))
    return [len(found[word].split()) for word in words]


def building(name, source, positions=False):
    settings = json.dumps({"index_option": "position" if positions else "freq"})
    engines = {
        "mapmill": [*MAPMILL, "index", "--errors", "replace", *["--positions"] * positions, "{in}", "{out}"],
        "tantivy": [*PEERS, "tantivy", "index", "{in}", "{out}", settings],
    }
    return Row(f"search/{name}", source, engines, files_with_some_words)


def updating():
    """Each run first touches one file of the tree, which an update must then read again."""
    touched, flags = LINUX / "kernel/fork.c", ["--pattern", r"\w+", "--errors", "replace"]
    script = (
        'touch "$1" && index=$2 out=$3 && shift 3 && "$@" index --update "$index" && ln -s "$index" "$out"'
    )
    engines = {
        "mapmill": ["sh", "-c", script, "sh", touched, "{in}", "{out}", *MAPMILL],
        "a fresh build": [*MAPMILL, "index", *flags, "--positions", LINUX, "{out}"],
    }

    def checksums(out):
        return [path.read_bytes() for path in sorted(out.glob("_mapmill-checksums-*-00000"))]

    return Row("search/updating", made("linux-positions", write_linux_index), engines, checksums)


# For a match that may span lines, ripgrep 13 takes over ten times as long without --mmap.
ACROSS_LINES = "--multiline", "--mmap", "--pcre2", "--no-unicode"
LETTERS, WORDS = r"\pL[\pL\pM]*", r"[\pL\pN][\pL\pN\pM]*"
IDENTIFIER, HYPHENATED = "[A-Za-z_][A-Za-z0-9_]*", "[A-Za-z]+(?:[-'][A-Za-z]+)*"
TWO_WORDS, ANY_TWO_WORDS = "struct [a-z_]+", "[a-z]+ [a-z]+"
TINY_EDGES, TINY_LISTS = tiny("edges", "1 2\n2 3\n1 3\n3 4\n"), tiny("lists", "1\t2,3\n2\t1\n3\t1\n4\t\n")
FACEBOOK = made("facebook-edges.txt", write_facebook)

ROWS = [
    *rows("ascii", "words", ["--tokens", "ascii"], {}, "code.txt"),
    *rows("letters", "words", ["--tokens", "letters"], {"pattern": LETTERS}, "prose.txt"),
    *rows("alphanumeric", "words", ["--tokens", "words"], {"pattern": WORDS}, "code.txt"),
    *rows(
        "lower-stop",
        "words",
        ["--tokens", "letters", "--lower", "--stop-words", STOP_WORDS],
        {"pattern": LETTERS, "lower": True, "stop": STOP_WORDS.read_text().split()},
        "prose.txt",
    ),
    *rows("class-pattern", "words", ["--pattern", IDENTIFIER], {"pattern": IDENTIFIER}, "drivers"),
    *rows("free-pattern", "words", ["--pattern", HYPHENATED], {"pattern": HYPHENATED}, "drivers"),
    *rows("line-pattern", "words", ["--pattern", TWO_WORDS], {"pattern": TWO_WORDS}, "drivers"),
    *rows("phrase-pattern", "words", ["--pattern", ANY_TWO_WORDS], {"pattern": ANY_TWO_WORDS}, "prose.txt"),
    *rows("top", "words", ["--top", 100], {"top": 100}, "code.txt", digest=in_order),
    *rows(
        "chinese",
        "words",
        ["--tokens", "chinese"],
        {"kind": "chinese"},
        made("chinese", write_chinese),
        tiny("chinese", "我来到北京清华大学。\n"),
        peers=["python"],
    ),
    *rows(
        "html",
        "words",
        ["--html"],
        {"kind": "html"},
        made("pages", write_pages),
        tiny("page", "<title>A page</title> <p>with <b>few</b> words</p>"),
        peers=["python"],
    ),
    *(
        row
        for form in ("csv", "jsonl", "parquet")
        for row in rows(
            form, "words", ["--output-format", form], {"form": form}, "code.txt", digest=table_total(form)
        )
    ),
    *rows("suggestions", "friends", ["--recommend", 10], {"recommend": 10}, "livejournal.txt", TINY_LISTS),
    *rows("edges", "friends", ["--edges"], {"edges": True}, FACEBOOK, TINY_EDGES),
    rows(
        "sparse-edges", "friends", ["--edges"], {"edges": True}, made("sparse-edges.txt", write_sparse_edges)
    )[0],
    *rows(
        "only-friends",
        "friends",
        ["--edges", "--only-friends"],
        {"edges": True, "only_friends": True},
        FACEBOOK,
        TINY_EDGES,
    ),
    search("rare", "kvm_vcpu_kick", "kvm_vcpu_kick"),
    search("either", "mutex_lock OR spin_lock", "mutex_lock|spin_lock"),
    search("prefix", "kmalloc*", r"kmalloc\w*"),
    search("common", "struct", "struct"),
    search("phrase", '"memory barrier"', r"memory\W+barrier", *ACROSS_LINES),
    search("common-phrase", '"struct device"', r"struct\W+device", *ACROSS_LINES),
    building("building", "drivers"),
    building("building-linux", lambda: LINUX),
    building("building-positions", lambda: LINUX, positions=True),
    updating(),
]
