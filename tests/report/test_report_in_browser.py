"""The report in a real Chromium."""

import shutil
from dataclasses import replace

import pytest
from support import total, words

from mapmill import Job, JobError, Mapper, Sum
from mapmill.model import events
from mapmill.report import Report

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img src=x onerror=\"document.title='ran'\"></style></title><!--&amp;你好"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    offline = "gpu", "quic", "background-networking", "component-update", "sync"
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in offline)]
        browser = driver.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def opened(browser, path):
    """Opens the report, and checks that it asks for no other file and upsets nothing."""
    requests, complaints, pages = [], [], []

    def opened(width=1100, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield opened
    for page in pages:
        page.close()
    assert (set(requests), complaints) == ({path.as_uri()}, [])


def cells(page, selector):
    return [row.inner_text().split() for row in page.locator(f"{selector} tbody tr").all()]


def test_the_page_shows_the_runs_own_figures(path, opened):
    job = Job(mapper=words, reducer=total, reducers=2).then(Job(reducer=Sum, name="again"))
    job.collect({"a.txt": ["a b a"] * 600, "b.txt": ["c"]}, listeners=[Report(path)], workers=1)
    page = opened()
    assert page.title() == "words > total, then again: finished"
    assert page.locator(".totals strong").all_inner_texts()[1:] == ["601", "3", "1"]
    assert cells(page, "#step-1 .partitions") == [["0", "2", "1,201"], ["1", "1", "600"]]
    assert cells(page, "#step-1 .hottest") == [
        ["'a'", "1,200", "66.6%"],
        ["'b'", "600", "33.3%"],
        ["'c'", "1", "<0.1%"],
    ]
    assert ["Map", "output", "records", "1,801", "3", "1,804"] in cells(page, "#counters")
    larger, smaller = (bar.bounding_box()["width"] for bar in page.locator("#step-1 .partitions i").all())
    assert larger / smaller == pytest.approx(2, abs=0.05)
    tasks = page.locator(".lane i").all()
    assert len(tasks) == sum(int(row[2]) for row in cells(page, "#time"))
    assert "600 records\na.txt" in tasks[0].get_attribute("title")
    lefts = [task.bounding_box()["x"] for task in tasks]
    assert lefts == sorted(lefts) != [lefts[0]] * len(lefts)


CONTRAST = """selector => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => ((c / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour.startsWith("rgba") ? behind(node.parentElement) : colour;
  };
  const nodes = [...document.querySelectorAll(selector)];
  return nodes.map(node => light(getComputedStyle(node).color) / light(behind(node)));
}"""


@pytest.mark.parametrize("width", [320, 1100])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_users_text_stays_text_and_legible_in_a_failed_job(scheme, width, path, opened):
    class Counting(Mapper):
        def map(self, offset, line):
            self.context.count(MARKUP, MARKUP + "\udc80")
            yield from [(MARKUP, 1), ("w" * 500, 1)]

    def failing(key, value):
        raise ValueError(MARKUP + "x" * 500)

    with pytest.raises(JobError):
        job = Job(mapper=Counting, name=MARKUP).then(Job(mapper=failing)).then(Job())
        job.collect({MARKUP: ["a"]}, listeners=[Report(path)], workers=1)
    page = opened(width, color_scheme=scheme)
    assert page.locator("img, script").count() == 0
    assert page.title().startswith(MARKUP)
    for place in "h1", "#error pre", "#counters", "#step-1 h2":
        assert MARKUP in page.locator(place).inner_text()
    assert "</style></title>" in page.locator("#step-1 .hottest").inner_text()
    assert MARKUP in page.locator(".lane i").first.get_attribute("title")
    assert "Not started" in page.locator("#step-3").inner_text()
    ratios = page.evaluate(CONTRAST, "h1, h2, p, pre, td, th, small, span")
    assert min(ratios) > 4.5 if scheme == "dark" else max(ratios) < 1 / 4.5


def test_thousands_of_tasks_make_a_small_page(path, opened):
    """A real run's events, with its one reduce task repeated over 40 workers."""
    happened, report = [], Report(path)
    Job(mapper=words, reducer=total).collect(["a b"], listeners=[happened.append])
    start, task = happened[0], [event for event in happened if isinstance(event, events.TaskFinished)][-1]
    report(replace(start, outlines=[replace(start.outlines[0], parts=20_000)]))
    report(events.PhaseStarted(0, "reduce", 20_000, at=start.at))
    for n in range(20_000):
        began = start.at + n // 40
        times = {"started": began, "finished": began + 0.9, "at": began + 1}
        report(replace(task, task=n, partition=n, worker=f"node:{n % 40}", **times))
    report(replace(happened[-1], at=start.at + 500))
    assert path.stat().st_size < 600_000
    page = opened(375)
    assert page.locator(".lane").count() == 40
    titles = page.locator(".lane i").evaluate_all("blocks => blocks.map(block => block.title)")
    assert sum(int(title.split()[2]) for title in titles) == 20_000
    assert "Values in 20,000 partitions" in page.locator(".partitions").inner_text()
