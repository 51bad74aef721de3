import pytest
from support import write

from mapmill import InputError
from mapmill.jobs.wordcount import wordcount
from mapmill.jobs.words import Words

PAGE = """<!doctype html><html><head><title>Title</title><style>p { color: red }</style>
<script>if (a < b) write("<p>code</p>")</script></head>
<body><!-- a
comment --><h1>Head</h1><p>un<b>bro</b>ken caf&eacute;&nbsp;hy&shy;phen<br>line<p title="a > b">open
<ul><li>one<li>two</ul><table><tr><td>left<td>right</table><div>in</div>after
<span hidden><i hidden>secret</i></span><p style="display: none">gone</p><template>later</template>
<video>no player</video><canvas>none</canvas><dialog>shut</dialog>
<dialog open><acronym>CD</acronym>s</dialog>"""


def test_html_gives_the_visible_words():
    expected = "Title Head unbroken café hyphen line open one two left right in after CDs"
    assert wordcount(Words(html=True)).collect([PAGE]) == [(word, 1) for word in sorted(expected.split())]


def test_a_page_is_parsed_whole_at_any_split_size(tmp_path):
    write(tmp_path / "in/a.html", "<p>first<script>\n" + "var hidden = 1;\n" * 100_000 + "</script>last")
    write(tmp_path / "in/b.html", "<!-- never closed\n")
    write(tmp_path / "in/c.html", "last")
    result = wordcount(Words(html=True)).run(tmp_path / "in", tmp_path / "out", split_size=999, workers=1)
    assert list(result.pairs()) == [("firstlast", "1"), ("last", "1")]


def counted(folder, **options):
    job = wordcount(Words(html=True))
    return dict(job.run(folder / "in", folder / "out", overwrite=True, quiet=True, **options).pairs())


@pytest.mark.parametrize("options", [{}, {"encoding": "auto"}])
def test_a_page_is_read_by_its_declared_charset_and_plain_text_as_text(options, tmp_path):
    write(tmp_path / "in/a.html", '<meta charset="gbk"><p>清华'.encode("gbk"))
    write(
        tmp_path / "in/b",
        '<meta http-equiv=Content-Type content="text/html; charset=cp1251">мир'.encode("cp1251"),
    )
    write(tmp_path / "in/c.html", "<p>清华".encode("utf-16"))
    write(tmp_path / "in/d.html", '\ufeff<meta charset="gbk"><p>清华')
    write(tmp_path / "in/e.TXT", "a<b 清华")
    write(tmp_path / "in/f.html", "<p>清华")
    assert counted(tmp_path, **options) == {"a<b": "1", "мир": "1", "清华": "5"}


def test_a_page_that_is_not_in_its_declared_charset(tmp_path):
    page = '<meta charset="gb2312">\n<p>朱镕基'
    write(tmp_path / "in/a.html", page.encode("gbk"))
    with pytest.raises(InputError, match=r"a.html:2.*--encoding"):
        counted(tmp_path)
    assert counted(tmp_path, encoding="gbk") == {"朱镕基": "1"}
    assert wordcount(Words(html=True)).collect([page]) == [("朱镕基", 1)]


def test_a_page_in_latin_1_is_read_as_a_browser_reads_it(tmp_path):
    (page := tmp_path / "a.html").write_bytes('<meta charset="iso-8859-1">cœur'.encode("cp1252"))
    assert list(wordcount(Words(html=True)).run(page, tmp_path / "out").pairs()) == [("cœur", "1")]
