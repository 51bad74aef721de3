"""Write the saved figures into docs/benchmarks.md and draw its chart. Run it with the peers' Python."""

import json
import math
import re
import statistics
from collections import defaultdict

import matplotlib.pyplot as plt
from harness import HERE, ROOT

PAGE = ROOT / "docs/benchmarks.md"
CHARTED = ("headline/wordcount", "headline/index", "headline/friends")
NAMES = {"duckdb": "DuckDB", "polars": "Polars", "hadoop": "Hadoop", "pyspark": "PySpark", "dask": "Dask"}
EVERYDAY = {"odd-rows": "Odd rows", "interpreted": "Interpreted", "script": "Script", "duckdb": "DuckDB"}


def show_size(size):
    return next(
        f"{size / unit:,.0f} {name}" for name, unit in (("MB", 1e6), ("kB", 1e3), ("B", 1)) if size >= unit
    )


def table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def speed_row(name, result):
    (_, ours), *peers = result["engines"].items()
    peers.sort(key=lambda peer: peer[1]["seconds"])
    shown = [
        f"{NAMES.get(peer, peer)} {timing['seconds']:.2f} s (**{timing['seconds'] / ours['seconds']:.2f}x**)"
        for peer, timing in peers
    ]
    peaks = " / ".join(
        str(timing["peak_mib"] or "-") for timing in (ours, *(timing for _, timing in peers[:1]))
    )
    source = f"{result['input']}, {show_size(result['bytes'])}"
    return [name, source, f"{ours['seconds']:.2f} s", ", ".join(shown), peaks]


def speed_tables(results):
    groups = defaultdict(list)
    for name, result in results.items():
        group, _, job = name.partition("/")
        groups[group].append(speed_row(job, result))
    header = ["Row", "Input", "mapmill", "Others, fastest first", "Peak MiB"]
    return {group: table(header, rows) for group, rows in groups.items()}


def everyday_table(results):
    """From the seconds that everyday/race.py saves. It saves NaN for a wrong answer."""
    if wrong := [job for job, seconds in results.items() if any(map(math.isnan, seconds.values()))]:
        raise SystemExit(f"the engines disagree on {', '.join(wrong)}")
    ratios = {
        engine: {
            job: seconds[engine] / seconds["mapmill"] for job, seconds in results.items() if engine in seconds
        }
        for engine in EVERYDAY
        if any(engine in seconds for seconds in results.values())
    }

    def cell(job, engine):
        return f"{results[job][engine]:.2f} s ({ratios[engine][job]:.2f}x)" if job in ratios[engine] else "-"

    rows = [
        [job, f"{seconds['mapmill']:.2f} s", *(cell(job, engine) for engine in ratios)]
        for job, seconds in results.items()
    ]
    means = [f"**{statistics.geometric_mean(each.values()):.2f}x**" for each in ratios.values()]
    heads = ["Job", "mapmill", *(EVERYDAY[engine] for engine in ratios)]
    return table(heads, [*rows, ["**Geometric mean**", "", *means]])


def memory_table(results):
    def cells(run):
        return [f"{run['seconds']:.1f} s", str(run["peak_mib"])]

    rows = [[name, *cells(runs["1"]), *cells(runs["10"])] for name, runs in results.items()]
    return table(["Case", "Time at 1x", "Peak MiB", "Time at 10x", "Peak MiB"], rows)


def serial_share_table(results):
    rows = [
        [job, f"**{sum(shares.values()):.0f}%**", *(f"{share:.0f}%" for share in shares.values())]
        for job, shares in results.items()
    ]
    return table(["Job", "Serial share", "GIL", "Driver at work", "Driver waiting"], rows)


def draw(results):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mapmill", "font.family": "sans-serif"})
    figure, panels = plt.subplots(1, len(CHARTED), figsize=(10, 2.2), layout="constrained")
    for panel, name in zip(panels, CHARTED):
        seconds = {NAMES.get(engine, engine): t["seconds"] for engine, t in results[name]["engines"].items()}
        bars = panel.barh(list(seconds), list(seconds.values()), color=["#1f6feb"] + ["#b6bec8"] * 3)
        panel.bar_label(bars, fmt="%.1f s", padding=3)
        panel.set_title(f"{name.partition('/')[2]}, {show_size(results[name]['bytes'])}", loc="left")
        panel.set(xticks=[], xlim=(0, max(seconds.values()) * 1.25))
        panel.invert_yaxis()
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(ROOT / "docs/benchmarks.svg", metadata={"Date": None, "Creator": None})


def headline_table(results, job):
    engines = list(results[CHARTED[0]]["engines"])
    rows = [
        [f"{name.partition('/')[2]}, {show_size(results[name]['bytes'])}"]
        + [
            f"{timing['seconds']:.1f} s" if timing else "-"
            for timing in map(results[name]["engines"].get, engines)
        ]
        for name in CHARTED
    ]
    return table([job, *(NAMES.get(engine, engine) for engine in engines)], rows)


def fill(path, tables):
    page = path.read_text("utf-8")
    for group, text in tables.items():
        page, found = re.subn(rf"(?s)(<!-- {group} -->\n).*?(<!-- end -->)", rf"\g<1>{text}\n\g<2>", page)
        if not found:
            raise SystemExit(f"{path.name} has no <!-- {group} --> section")
    path.write_text(page, "utf-8")


def main():
    results, memory = (json.loads((HERE / name).read_text()) for name in ("results.json", "memory.json"))
    fill(PAGE, speed_tables(results) | {"memory": memory_table(memory)})
    fill(PAGE, {"serial": serial_share_table(json.loads((HERE / "serial_share.json").read_text()))})
    if (everyday := HERE / "everyday/results.json").exists():
        fill(PAGE, {"everyday": everyday_table(json.loads(everyday.read_text()))})
    for readme, job in ("README.md", "Job"), ("README.zh.md", "作业"):
        fill(ROOT / readme, {"headline": headline_table(results, job)})
    draw(results)


if __name__ == "__main__":
    main()
