"""The command line behind `scripts/benchmark`."""

import dataclasses
import json
import os
import pathlib
import signal
from collections.abc import Callable
from typing import Any

import click

from benchmarks import cases, measure, report
from benchmarks.settings import VARIANTS, Settings

MODES: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "run": (measure.run, ("icon", "stencils")),
    "compile": (measure.compile_, ("icon", "chains")),
    "calls": (measure.calls, ("tiny",)),
    "check": (measure.check, ("icon", "stencils")),
}
FILE = click.Path(dir_okay=False, path_type=pathlib.Path)
COUNT = click.IntRange(min=1)


def _select(words: tuple[str, ...]) -> dict[str, str]:
    """The suite of each program that `words` name, in the order given."""
    suite_of = {name: suite for suite, names in cases.suites().items() for name in names}
    selected: dict[str, str] = {}
    for word in words:
        found = {name: suite for name, suite in suite_of.items() if word in (name, suite)}
        if not found:
            raise click.UsageError(f"no suite or program is called {word!r}; `list` shows them")
        selected |= found
    return selected


def _backends(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(report.LABELS):
        raise click.BadParameter(f"{min(unknown)!r} is none of {', '.join(report.LABELS)}")
    return [backend for backend in report.LABELS if backend in text.split(",")]


def _by_suite(rows: list[dict[str, Any]]) -> dict[str, list[measure.Row]]:
    suites: dict[str, list[measure.Row]] = {}
    for row in rows:
        if row["suite"]:
            suites.setdefault(row["suite"], []).append(measure.Row(**row["result"]))
    return suites


@click.command(context_settings={"show_default": True})
@click.argument("words", nargs=-1, metavar="[MODE] [SUITE|PROGRAM]...")
@click.option("--backends", default="ours,dace,gtfn", callback=_backends)
@click.option(
    "--layout",
    type=click.Choice(["c", "gt4py"]),
    default=Settings.layout,
    help="The layout of our fields.",
)
@click.option("--runtime-bounds", is_flag=True, help="Do not compile the bounds in.")
@click.option("--variants", is_flag=True, help=f"Also time ours with {', '.join(VARIANTS)}.")
@click.option("--threads", type=COUNT, default=len(os.sched_getaffinity(0)))
@click.option("--grid", default=Settings.grid, help="ICON grid; R3B5 has nine times the cells.")
@click.option(
    "--size",
    type=COUNT,
    default=Settings.size,
    help="Cartesian width; 1216 has ten times the points.",
)
@click.option("--levels", type=click.IntRange(min=10), default=Settings.levels)
@click.option(
    "--rounds", type=COUNT, default=Settings.rounds, help="Turns that each backend takes."
)
@click.option("--compile-limit", type=COUNT, default=Settings.compile_limit, help="In seconds.")
@click.option("--json", "results", type=FILE, help="Where the results go, or where `chart` reads.")
@click.option("--chart", type=FILE, help="Draw the results in this .svg or .png file.")
def main(
    words: tuple[str, ...],
    backends: list[str],
    results: pathlib.Path | None,
    chart: pathlib.Path | None,
    **options: Any,
) -> None:
    """Compare sdfg_backend with GT4Py's DaCe runner and gtfn.

    \b
    run      run times and our share of the memory bandwidth (the default mode)
    compile  cold times to the end of the first call, and our warm time to find the build
    calls    the cost of a call on a tiny grid
    check    build and compare results, with no timing
    chart    draw --chart from --json
    list     name the suites and their programs

    The exit status is 1 if sdfg_backend fails or if any two backends' results differ.
    """
    mode, *names = words if words and words[0] in (*MODES, "chart", "list") else ("run", *words)
    for path in filter(None, (results, chart)):
        if not path.parent.is_dir():
            raise click.UsageError(f"the folder {path.parent} does not exist")
    if chart and chart.suffix not in (".svg", ".png"):
        raise click.UsageError("--chart must name a .svg or .png file")
    if mode == "list":
        for suite, members in cases.suites().items():
            print("\n    ".join([suite, *members]))
        return
    if mode == "chart":
        if not (chart and results and results.exists()):
            raise click.UsageError(
                "chart needs --chart, and --json naming an earlier run's results"
            )
        record = json.loads(results.read_text())
    else:
        record = _measure(mode, tuple(names), backends, Settings(**options), results)
    if chart:
        caption = "grid {grid}, size {size}, levels {levels}, threads {threads}"
        report.chart(_by_suite(record["rows"]), caption.format(**record["settings"]), chart)
    rows = [row["result"] for row in record["rows"]]
    if any("ours" in row["failures"] or any(row["differences"].values()) for row in rows):
        raise SystemExit(1)


def _measure(
    mode: str,
    names: tuple[str, ...],
    backends: list[str],
    settings: Settings,
    results: pathlib.Path | None,
) -> dict[str, Any]:
    measurement, default = MODES[mode]
    selected = _select(names or default)
    if mode == "calls" and set(selected.values()) != {"tiny"}:
        raise click.UsageError("calls measures only the programs of the suite `tiny`")
    record: dict[str, Any] = {"mode": mode, "settings": dataclasses.asdict(settings), "rows": []}
    width = max(34, *map(len, selected))
    print(report.heading(mode, width), flush=True)
    for row in measurement(list(selected), backends, settings):
        print(report.line(row, mode, width), flush=True)
        suite = selected.get(row.program.partition(",")[0])
        record["rows"].append({"suite": suite, "result": dataclasses.asdict(row)})
        if results:  # after each row, so that an interrupted run keeps what it has
            with click.open_file(results, "w", atomic=True) as file:
                json.dump(record, file, indent=1)
    for suite, rows in _by_suite(record["rows"]).items():
        if any(map(report.speedup, rows)):
            print(f"{suite}: {report.mean_speedup(rows)}")
            for variant in VARIANTS if settings.variants else ():
                print(f"    {variant}: {report.mean_speedup(rows, variant)}")
    return record


if __name__ == "__main__":
    # Workers have process groups of their own, so being terminated must unwind to end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main(prog_name="scripts/benchmark")
