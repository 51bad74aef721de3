"""The report's file, and its advice. test_report_in_browser.py looks at the page."""

import gzip
import html
import os
import random
import re
import shutil
import time

import pytest
from support import ROOT, mapmill, total, words, write

from mapmill import Job, JobError, Mapper, OutputError, Reducer, Sum, UsageError
from mapmill.report import Report, advice

WORDS = ROOT / "examples" / "data" / "words.txt"


@pytest.fixture
def page_of(tmp_path):
    def page_of(job, lines, **options):
        job.collect(
            lines, listeners=[Report(tmp_path / "r.html")], vectorize=False, **{"workers": 1, **options}
        )
        return (tmp_path / "r.html").read_text(encoding="utf-8")

    return page_of


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def headlines(page):
    return re.findall(r"<li><strong>(.*?)</strong>", page)


@pytest.mark.parametrize(
    ("name", "exit_code", "message"),
    [
        ("missing/r.html", 1, "cannot write the report missing/r.html: its folder does not exist"),
        ("folder.html", 1, "cannot write the report folder.html"),
        ("page.html/r.html", 1, "cannot write the report page.html/r.html"),
        ("page.html", 1, "will not overwrite page.html: it is not a mapmill report"),
        ("notes.txt", 2, "must end in .html"),
    ],
)
def test_a_path_that_will_not_do_is_refused_before_any_work(name, exit_code, message, tmp_path):
    (tmp_path / "folder.html").mkdir()
    page = write(tmp_path / "page.html", "<!DOCTYPE html>\n<p>mine")
    done = mapmill("wordcount", WORDS, "out", "--report", name, cwd=tmp_path, expect=exit_code)
    assert message in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["folder.html", "page.html"]
    assert page.read_text().endswith("mine")


def test_a_url_is_refused():
    with pytest.raises(UsageError, match="local file"):
        Report("memory://r.html")


def test_a_job_that_never_began_replaces_the_last_report(tmp_path):
    mapmill("wordcount", WORDS, "out", "--report", "r.html", cwd=tmp_path)
    assert "Finished" in text_of((tmp_path / "r.html").read_text("utf-8"))
    mapmill("wordcount", "absent.txt", "again", "--report", "r.html", cwd=tmp_path, expect=1)
    text = text_of((tmp_path / "r.html").read_text("utf-8"))
    assert "input not found: absent.txt It stopped before any task began." in text


def test_a_folder_that_vanishes_does_not_hide_the_jobs_own_error(tmp_path, capsys):
    def vanished():
        (tmp_path / "gone").mkdir()
        report = Report(tmp_path / "gone" / "r.html")
        shutil.rmtree(tmp_path / "gone")
        return [report]

    with pytest.raises(OutputError, match="the job finished, but mapmill cannot write the report"):
        Job().collect(["a"], listeners=vanished())
    with pytest.raises(JobError, match="ZeroDivisionError"):
        Job(mapper=lambda *_: 1 / 0).collect(["a"], listeners=vanished())
    assert "cannot write the report" in capsys.readouterr().err


def test_an_interrupted_job_has_a_report(page_of, tmp_path):
    def interrupted(key, values):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        page_of(Job(mapper=words, reducer=interrupted), ["a b"])
    text = text_of((tmp_path / "r.html").read_text("utf-8"))
    assert "Interrupted" in text
    assert "It stopped in the reduce phase of step 1, with 0 of 1 task done." in text


def test_a_retry_is_listed(page_of, tmp_path):
    def dies_once(offset, line):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        yield line, 1

    text = text_of(page_of(Job(mapper=dies_once), ["a"], workers=2))
    assert "Retries Step 1, map task 0, attempt 1:" in text
    assert "Retried tasks 1" in text


def test_a_report_leaves_batches_whole(page_of):
    class Batches(Mapper):
        def map_batch(self, keys, values):
            self.context.count("Seen", "Batches")
            yield keys, values

    assert "Seen Batches 1 " in text_of(page_of(Job(mapper=Batches), ["a"] * 100))


def skewed(hot_share, keys=50, pairs=5000):
    rng = random.Random(0)
    found = ["hot"] * int(pairs * hot_share)
    found += [f"w{rng.randrange(keys)}" for _ in range(pairs - len(found))]
    rng.shuffle(found)
    return [" ".join(found[start : start + 50]) for start in range(0, pairs, 50)]


def listed(key, values):
    yield key, list(values)


@pytest.mark.parametrize(
    ("job", "lines", "expected"),
    [
        ({"reducer": total}, skewed(0), ["No combiner"]),
        ({"reducer": total}, skewed(0.4), ["No combiner", "One key holds 40% of the values"]),
        ({"reducer": listed}, skewed(0.4), ["One key holds 40% of the values"]),
        ({"reducer": total}, skewed(0.4, pairs=100), []),
        ({"reducer": total}, skewed(0, keys=10**9), []),
        ({"reducer": listed}, skewed(0), []),
        ({"reducer": listed}, skewed(0, keys=3), []),
        ({}, skewed(0), []),
        ({"reducers": 0}, skewed(0.4), []),
        ({"reducer": Sum}, skewed(0.4), []),
        ({"reducer": total, "combiner": total}, skewed(0.4), []),
        (
            {"reducer": total, "combiner": total},
            skewed(0, keys=10**9),
            ["The combiner saves next to nothing"],
        ),
        ({"reducers": 4}, skewed(0), []),
        ({"reducers": 4, "partitioner": lambda key, _: int(key == "w1")}, skewed(0), ["Uneven partitions"]),
        ({"reducers": 20}, skewed(0, keys=5), ["More reducers than keys"]),
        ({"reducers": 30}, skewed(0.2, keys=1000), []),
    ],
)
def test_advice_is_given_only_where_it_is_true(job, lines, expected, page_of):
    assert headlines(page_of(Job(mapper=words, **job), lines)) == expected


def test_a_built_in_job_gets_no_advice_to_change_its_code(tmp_path):
    source = write(tmp_path / "in.txt", "".join(f"{a}:{','.join(map(str, range(50)))}\n" for a in range(50)))
    mapmill("friends", source, "-", "--recommend", 1, "--report", tmp_path / "r.html")
    assert headlines((tmp_path / "r.html").read_text("utf-8")) == []


def test_the_promised_saving_is_what_a_combiner_then_saves(page_of):
    lines = {"a.txt": skewed(0), "b.txt": skewed(0.1, keys=70)}
    promised = re.search(r"would be (\d+)\.", page_of(Job(mapper=words, reducer=total), lines))[1]
    combined = page_of(Job(mapper=words, combiner=total, reducer=total), lines)
    assert f"Reduce input records {promised} " in text_of(combined)


def test_hottest_keys_are_exact_at_the_reducer_and_sampled_before_a_combiner(page_of):
    lines = skewed(0.4, pairs=50_000)
    assert "'hot' 20,000 40.0%" in text_of(page_of(Job(mapper=words, reducer=total, reducers=3), lines))
    sampled = re.search(r"'hot' [\d,]+ ([\d.]+)%", text_of(page_of(Job(mapper=words, reducer=Sum), lines)))
    assert float(sampled[1]) == pytest.approx(40, abs=4)


def test_a_group_is_named_by_the_fields_that_it_shares(page_of):
    job = Job(mapper=lambda offset, line: [((line, offset), 1)], group_by=1)
    assert "('a',) 2 66.7%" in text_of(page_of(job, ["a", "b", "a"]))


@pytest.mark.usefixtures("tiny_limits")
def test_spills_that_force_a_merge_pass_get_advice(page_of):
    page = page_of(Job(mapper=words), skewed(0, pairs=900), memory="512M")
    assert headlines(page) == ["The pairs did not fit in memory"]
    assert re.search(r"Spills of a full buffer: [1-9]", page)


def test_a_task_that_ran_alone_is_explained(tmp_path, monkeypatch):
    class Slow(Mapper):
        def map_batch(self, keys, values):
            time.sleep(0.3)
            yield keys, values

    class Stateful(Reducer):
        def reduce_batch(self, keys, groups):
            time.sleep(0.3)

    monkeypatch.setattr(advice, "_LONG_SECONDS", 0.25)
    source, job = write(tmp_path / "in.gz", gzip.compress(b"a\n")), Job(mapper=Slow, reducer=Stateful)
    for workers in 1, 2:
        report = Report(tmp_path / f"{workers}.html")
        job.run(source, tmp_path / f"out{workers}", workers=workers, quiet=True, listeners=[report])
    assert headlines((tmp_path / "1.html").read_text("utf-8")) == []
    text = text_of((tmp_path / "2.html").read_text("utf-8"))
    assert "A compressed file cannot be cut" in text
    assert "The reducer Stateful may keep state" in text
