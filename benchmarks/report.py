"""Shows rows as a table and as a chart."""

import pathlib
import statistics
from collections.abc import Iterable

from benchmarks.measure import Row
from benchmarks.settings import VARIANTS

LABELS = {"ours": "sdfg_backend", "dace": "GT4Py's DaCe runner", "gtfn": "gtfn"}
UNITS = {"run": ("ms", 1e3), "compile": ("s", 1.0), "calls": ("µs", 1e6), "check": ("", 1.0)}


def speedup(row: Row, backend: str = "ours") -> float | None:
    """Against the faster peer. Results that differ earn no ratio."""
    peers = [row.seconds[name] for name in ("dace", "gtfn") if name in row.seconds]
    if backend not in row.seconds or not peers or any(row.differences.values()):
        return None
    return min(peers) / row.seconds[backend]


def mean_speedup(rows: Iterable[Row], backend: str = "ours") -> str:
    found = [speedup(row, backend) for row in rows]
    ratios = [ratio for ratio in found if ratio]
    mean = f"{statistics.geometric_mean(ratios):.2f}x" if ratios else "none"
    return f"geometric mean {mean}, over {len(ratios)} of {len(found)} programs"


def heading(mode: str, width: int) -> str:
    times = "".join(f"{f'{backend} {UNITS[mode][0]}':>10}" for backend in LABELS)
    return f"{'program':{width}}{times}{'ratio':>8}  results"


def line(row: Row, mode: str, width: int) -> str:
    cells = dict.fromkeys(row.failures, "no result") | {
        b: f"{seconds * UNITS[mode][1]:.2f}" for b, seconds in row.seconds.items()
    }
    times = "".join(f"{cells.get(backend, '-'):>10}" for backend in LABELS)
    ratio = f"{speedup(row):.2f}x" if speedup(row) else "-"
    wrong = {pair: found for pair, found in row.differences.items() if found}
    verdict = "DIFFER" if wrong else "agree" if row.differences else "unchecked"
    extra = "".join(f"{value:9.2f} {label}" for label, value in row.extra.items())
    notes = [f"{backend}: {cause}" for backend, cause in row.failures.items()]
    notes += [f"{pair} differ: {', '.join(found)}" for pair, found in wrong.items()]
    if timed := [name for name in VARIANTS if name in cells]:
        notes.append(", ".join(f"{name} {cells[name]}" for name in timed))
    if mode == "run":
        sizes = (f"{name} {row.scratch[name] / 1e6:.0f}" for name in LABELS if name in row.scratch)
        notes.append(f"scratch MB: {', '.join(sizes)}")
    first = f"{row.program:{width}}{times}{ratio:>8}  {verdict:9}{extra}"
    return "\n    ".join([first.rstrip(), *notes])


def chart(suites: dict[str, list[Row]], caption: str, path: pathlib.Path) -> None:
    """Bars of each backend's speed relative to the faster peer, one panel a suite."""
    import matplotlib
    from matplotlib.figure import Figure

    counts = [len(rows) + 1 for rows in suites.values()]
    figure = Figure(figsize=(9, 1.2 + 0.38 * sum(counts)), layout="constrained")
    panels = figure.subplots(len(suites), sharex=True, squeeze=False, height_ratios=counts)[:, 0]
    colours = {"ours": "#0b6fb8", "dace": "#e3a23b", "gtfn": "#9aa0a6"}
    for axes, (suite, rows) in zip(panels, suites.items(), strict=True):
        for slot, (backend, label) in enumerate(LABELS.items()):
            ratios = [speedup(row, backend) or 0.0 for row in rows]
            places = [index + 0.27 * (slot - 1) for index in range(len(rows))]
            bars = axes.barh(places, ratios, 0.25, color=colours[backend], label=label)
            texts = ["no result" if not r else f"{r:.1f}x" * (backend == "ours") for r in ratios]
            axes.bar_label(bars, texts, padding=3, fontsize=8)
        axes.set_yticks(range(len(rows)), [row.program for row in rows], fontsize=9)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.axvline(1.0, color="black", linewidth=0.6)
        axes.set_title(f"{suite}: {mean_speedup(rows)}", loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(f"Speed relative to the faster GT4Py backend\n{caption}", fontsize=9)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, dpi=150)
