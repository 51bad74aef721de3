"""The report's page: one file, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from importlib import resources

from mapmill.model import counters, events
from mapmill.model.messages import counted, printable, printable_lines, show_seconds
from mapmill.model.options import show_size
from mapmill.model.version import __version__
from mapmill.report import charts
from mapmill.report.advice import advise
from mapmill.report.history import History, StepHistory, counter_total, duration
from mapmill.report.markup import Content, Html, table, tag

#: Every report starts with this text, so that a later run knows that it may replace the file.
OPENING = "<!DOCTYPE html>\n<!-- mapmill report -->\n"
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_LISTED_PARTITIONS, _LISTED_KEYS, _LISTED_RETRIES = 10, 8, 50


def render(history: History) -> str:
    title = printable(", then ".join(step.title for step in history.steps[:3])) or "mapmill job"
    if len(history.steps) > 3:
        title += f" and {counted(len(history.steps) - 3, 'more step')}"
    style = Html(resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"{title}: {_status(history).lower()}"), tag("style", style))
    main = tag(
        "main",
        _header(history, title),
        _error(history),
        _totals(history),
        _advice(history),
        _time(history),
        _profile(history.profile) if history.profile else None,
        (_step(step, len(history.steps)) for step in history.steps),
        _incidents(history),
        _counters(history),
        tag("footer", f"mapmill {__version__}"),
    )
    return OPENING + tag("html", head, tag("body", main), lang="en") + "\n"


def _section(name: str, heading: Content, *content: Content) -> Html:
    return tag("section", tag("h2", heading), content, id=name)


def _status(history: History) -> str:
    if not isinstance(history.end, events.JobFailed):
        return "Finished"
    return "Interrupted" if history.end.error == "interrupted" else "Failed"


def _header(history: History, title: str) -> Html:
    status, first = _status(history), history.start or history.end
    assert first
    facts: list[Content] = [datetime.fromtimestamp(first.at).astimezone().strftime("%Y-%m-%d %H:%M:%S %z")]
    if isinstance(history.end, events.JobFinished) and history.end.output:
        facts += [" · output in ", tag("code", printable(history.end.output))]
    return tag(
        "header", tag("h1", title), tag(f"span.status.{status.lower()}", status), tag("p.faint", facts)
    )


def _error(history: History) -> Html | None:
    if not isinstance(history.end, events.JobFailed):
        return None
    phases = [(step, phase) for step in history.steps for phase in step.phases]
    where = "It stopped before any task began."
    if phases:
        step, phase = phases[-1]
        done = f"{len(phase.tasks):,} of {counted(phase.planned, 'task')}"
        where = (
            f"It stopped in the {phase.name} phase of step {step.number + 1}, with {done} done. "
            "The figures below cover finished tasks only."
        )
    message = printable_lines(history.end.error)
    return _section(
        "error",
        "What went wrong",
        tag("pre", message) if _status(history) == "Failed" else None,
        tag("p", where),
    )


def _totals(history: History) -> Html | None:
    if not (start := history.start):
        return None
    tasks = sum(len(phase.tasks) for step in history.steps for phase in step.phases)
    read = history.steps[0].count(counters.MAP_INPUT_RECORDS)
    written = f"{history.end.records_out:,}" if isinstance(history.end, events.JobFinished) else "none"
    totals = [
        ("Time", show_seconds(history.seconds), counted(tasks, "task")),
        ("Records read", f"{read:,}", f"{counted(start.files, 'file')}, {show_size(start.input_bytes)}"),
        ("Pairs written", written, counted(len(history.steps), "step")),
        ("Workers allowed", f"{start.workers:,}", f"within {show_size(start.memory)}"),
    ]
    return tag("div.totals", (_figure(*total) for total in totals))


def _figure(name: str, figure: str, note: Content, kind: str = "") -> Html:
    return tag(f"div.figure.{kind}", tag("span", name), tag("strong", figure), tag("small", note))


def _advice(history: History) -> Html | None:
    items = [
        tag(
            "li",
            tag("strong", advice.headline),
            tag("span.faint", f" in step {advice.step.number + 1}") if len(history.steps) > 1 else None,
            tag("p", printable(advice.text)),
        )
        for advice in advise(history)
    ]
    return _section("advice", "Advice", tag("ul", items)) if items else None


def _time(history: History) -> Html | None:
    phases = [(step, phase) for step in history.steps for phase in step.phases]
    if not phases:
        return None
    rows = (
        [
            [tag(f"i.swatch.{phase.name}"), f"{step.number + 1}. " * (len(history.steps) > 1), phase.name],
            f"{len(phase.tasks):,}" + ("" if phase.is_complete else f" of {phase.planned:,}"),
            show_seconds(max(map(duration, phase.tasks))) if phase.tasks else "",
            show_seconds(phase.seconds),
            charts.bar(phase.seconds / (history.seconds or 1), phase.name),
        ]
        for step, phase in phases
    )
    listed = table(["Phase", "Tasks", "Longest task", "Elapsed", ""], rows, "barred")
    return _section("time", "Where the time went", charts.timeline(history), listed)


def _profile(profile: events.Profiled) -> Html:
    def row(name: Content, seconds: float, kind: str) -> list[Content]:
        share = seconds / profile.seconds
        return [name, show_seconds(seconds), f"{share:.1%}", charts.bar(share, kind)]

    rows = []
    for (heading, seconds, costs), kind in zip(
        profile.sections if profile.seconds else (), ("map", "reduce")
    ):
        rows.append(row(tag("strong", heading), seconds, kind))
        for cost in costs:
            place = [tag("code", printable(cost.place)), " "] if cost.place else None
            rows.append(row([place, printable(cost.what)], cost.seconds, kind))
    listed = table(["Over all workers", "Time", "Share", ""], rows, "barred") if rows else None
    return _section("profile", "Profile", listed, tag("p.faint", profile.remark))


def _step(step: StepHistory, steps: int) -> Html:
    heading = f"Step {step.number + 1}: {printable(step.title)}" if steps > 1 else "From input to output"
    name = f"step-{step.number + 1}"
    if not step.phases and not step.finished:
        return _section(name, heading, tag("p.faint", "Not started."))
    notes = ["An earlier run finished this step."] if not step.phases else []
    if step.outline.parts and step.tasks("map"):
        spills, on_disk = sum(task.spills for task in step.tasks("map")), step.count(counters.SPILLED_RECORDS)
        notes.append(f"Spills of a full buffer: {spills:,}. Pairs written to scratch files: {on_disk:,}.")
    details = tag("div.halves", _partitions(step), _hottest(step)) if step.tasks("reduce") else None
    return _section(name, heading, tag("div.flow", _flow(step)), tag("p.faint", " ".join(notes)), details)


def _flow(step: StepHistory) -> Iterator[Html]:
    def stage(verb: str, stages: list[events.StageOutline | None], counter: str, kind: str) -> Html:
        names = printable(", ".join(stage.name for stage in stages if stage))
        return _figure(
            verb, counted(step.count(counter), "pair"), tag("code", names) if names else "as they are", kind
        )

    outline, skipped = step.outline, step.count(counters.MAP_SKIPPED_RECORDS)
    source = f"from step {step.number}" if step.number else "from the input"
    records = counted(step.count(counters.MAP_INPUT_RECORDS), "record")
    yield _figure("Read", records, f"{skipped:,} skipped as bad" if skipped else source)
    yield stage("Map", [*outline.mappers], counters.MAP_OUTPUT_RECORDS, "map")
    if outline.combiner:
        yield stage("Combine", [outline.combiner], counters.COMBINE_OUTPUT_RECORDS, "map")
    if outline.parts and (step.finished or step.tasks("reduce")):
        size = show_size(step.count(counters.REDUCE_SHUFFLE_BYTES))
        yield _figure("Shuffle", counted(step.count(counters.REDUCE_INPUT_GROUPS), "group"), size, "merge")
        yield stage("Reduce", [outline.reducer], counters.REDUCE_OUTPUT_RECORDS, "reduce")


def _partitions(step: StepHistory) -> Html:
    partitions = step.partitions()
    sizes = {part: counter_total(tasks, counters.REDUCE_INPUT_RECORDS) for part, tasks in partitions.items()}
    if step.outline.parts > _LISTED_PARTITIONS:
        every = [sizes.get(part, 0) for part in range(step.outline.parts)]
        largest, known = max(sizes, key=sizes.__getitem__), sorted(sizes.values())
        spread = (
            f"Values in {counted(len(known), 'partition')}: least {known[0]:,}, median "
            f"{known[len(known) // 2]:,}, most {sizes[largest]:,}, in number {largest}."
        )
        return tag("div.partitions", tag("h3", "Partitions"), charts.columns(every), tag("p.faint", spread))
    rows = (
        [
            str(part),
            f"{counter_total(tasks, counters.REDUCE_INPUT_GROUPS):,}",
            f"{sizes[part]:,}",
            charts.bar(sizes[part] / max(*sizes.values(), 1)),
        ]
        for part, tasks in partitions.items()
    )
    return tag(
        "div.partitions", tag("h3", "Partitions"), table(["Part", "Keys", "Values", ""], rows, "barred")
    )


def _hottest(step: StepHistory) -> Html | None:
    # After a combiner, a key has only one value for each task. That does not show how hot the key is, so
    # the mapper's pairs are counted instead.
    if step.outline.combiner:
        total, unit = step.count(counters.MAP_OUTPUT_RECORDS), "Pairs, about"
        keys = [(pairs, key) for pairs, key in step.commonest(_LISTED_KEYS) if pairs >= total / 100]
        note, if_flat = ", sampled before combining", "No key has much more than 1% of the pairs."
    else:
        total, unit, keys = step.count(counters.REDUCE_INPUT_RECORDS), "Values", step.hottest(_LISTED_KEYS)
        most = keys[0][0] if keys else 0
        note, if_flat = "", f"No key stands out: none has more than {counted(most, 'value')}."
        if len(keys) < step.count(counters.REDUCE_INPUT_GROUPS) and keys and keys[-1][0] == most:
            keys = []
    if not total or not all(task.observations for phase in step.phases for task in phase.tasks):
        return None
    rows = (
        [
            tag("code", printable(key)),
            f"{held:,}",
            _share(held / total),
            charts.bar(held / keys[0][0], "merge"),
        ]
        for held, key in keys
    )
    listed = table(["Key", unit, "Share", ""], rows, "barred") if keys else tag("p.faint", if_flat)
    return tag("div.hottest", tag("h3", "Hottest keys", tag("span.faint", note)), listed)


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"


def _incidents(history: History) -> Html | None:
    lines = [
        f"Step {retry.step + 1}, {retry.phase} task {retry.task}, attempt {retry.attempt}: {retry.reason}"
        for retry in history.retries[:_LISTED_RETRIES]
    ]
    if (more := len(history.retries) - len(lines)) > 0:
        lines.append(f"... and {more:,} more")
    parts = [
        _section(name.lower(), name, tag("ul", (tag("li", printable(line)) for line in listed)))
        for name, listed in (("Retries", lines), ("Notices", history.notices))
        if listed
    ]
    return tag("div", parts) if parts else None


def _flow_order(name: str) -> tuple[int, str]:
    return {"Map": 0, "Combine": 1, "Spilled": 2}.get(name.split()[0], 3), name


def _counters(history: History) -> Html | None:
    by_step = [step.counters for step in history.steps]
    total = counters.Counters()
    for counted_in_step in by_step:
        total.merge(counted_in_step)
    if not total:
        return None
    sources = [*by_step, total] if len(by_step) > 1 else [total]
    headings = ["Counter", *(f"Step {n}" for n in range(1, len(sources))), "Total"]
    rows: list[Html | list[str]] = []
    # The job's own counters come first.
    for group in sorted(
        total, key=lambda group: (group == counters.JOB, group == counters.FRAMEWORK, str(group))
    ):
        rows.append(tag("tr", tag("th", printable(str(group)), colspan=str(len(headings)), scope="rowgroup")))
        for name in sorted(total[group], key=_flow_order if group == counters.FRAMEWORK else str):
            figures = (f"{source[group][name]:,}" if name in source[group] else "" for source in sources)
            rows.append([printable(str(name)), *figures])
    return _section("counters", "Counters", table(headings, rows))
