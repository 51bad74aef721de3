from support import write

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
