"""Times ICON4Py's programs on a GPU. `scripts/gpu_check` runs this."""

import json
import os
import time
from concurrent import futures
from pathlib import Path

import click

from benchmarks import cases, gpu_process, measure, mesh
from benchmarks.process import Failure
from benchmarks.report import LABELS
from benchmarks.settings import KEPT

SPEEDUP, SHARE_OF_COPY = 2.0, 0.85


def line(name: str, folder: Path) -> tuple[str, bool]:
    """What is known of a program from this run and earlier ones, and whether all results agree."""
    paths = {backend: folder / f"{name}.{backend}.json" for backend in LABELS}
    found = {b: json.loads(path.read_text()) for b, path in paths.items() if path.exists()}
    cells = [f"{1e3 * found[b]['seconds']:.3f}" if b in found else "-" for b in LABELS]
    text = f"{name:52}" + "".join(f"{cell:>10}" for cell in cells)
    if not (ours := found.pop("ours", None)):
        return text, True
    samples = {backend: path.with_suffix(".npz") for backend, path in paths.items()}
    wrong = [f"{b}: {d}" for b in found for d in measure.differences(samples["ours"], samples[b])]
    if wrong:
        return f"{text}  DIFFERS from {', '.join(wrong)}", False
    speedup = min((peer["seconds"] for peer in found.values()), default=0) / ours["seconds"]
    share = ours["bytes"] / ours["seconds"] / ours["bandwidth"]
    # A peer that has not been timed may be the faster one.
    has_peers = len(found) == len(LABELS) - 1
    is_met = share >= SHARE_OF_COPY or (has_peers and speedup >= SPEEDUP)
    verdict = "met" if is_met else "open" if not has_peers else "missed"
    return (
        f"{text}{f'{speedup:.2f}x' if found else '-':>8}"
        f"{share:7.0%} of {ours['bandwidth'] / 1e9:.0f} GB/s"
        f"  target {verdict}, results {'agree' if found else 'unchecked'}"
    ), True


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, metavar="[PROGRAM]...")
@click.option("--backend", "backends", type=click.Choice(list(LABELS)), multiple=True)
@click.option("--grid", default="R2B6", help="R2B6 has 327,680 cells.")
@click.option("--limit", default=300, help="Seconds after which all that is unfinished is left.")
@click.option("--emulate", is_flag=True, help="Rehearse on the host. The times mean nothing.")
def main(
    names: tuple[str, ...], backends: tuple[str, ...], grid: str, limit: int, emulate: bool
) -> None:
    """Build on all cores, then time one program at a time. Builds and peers' times are kept."""
    deadline, place = time.monotonic() + limit, "emulated" if emulate else "device"
    known = cases.suites()["icon"]
    if unknown := set(names) - set(known):
        raise click.UsageError(f"{min(unknown)!r} is none of {', '.join(known)}")
    folder = KEPT / "gpu" / f"{place}-{grid}"
    folder.mkdir(parents=True, exist_ok=True)
    mesh.tables(grid)
    jobs = [(backend, name) for backend in backends for name in names or known]
    for name in (name for backend, name in jobs if backend == "ours"):
        (folder / f"{name}.ours.json").unlink(missing_ok=True)
    jobs = [(b, name) for b, name in jobs if not (folder / f"{name}.{b}.json").exists()]
    failed = set()

    def attempt(action: str, job: tuple[str, str], until: float) -> None:
        words = ["benchmarks.gpu_speed_worker", action, *job, grid, place]
        try:
            gpu_process.run(job[0], words, folder, until - time.monotonic())
        except Failure as failure:
            print(f"{job[1]}, {job[0]}, {action}: {failure}", flush=True)
            failed.add(job)

    with futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda job: attempt("build", job, deadline - limit / 3), jobs))
    for job in jobs:
        if job not in failed:
            attempt("time", job, deadline)
    print(f"{f'{place}, {grid}':52}" + "".join(f"{f'{backend} ms':>10}" for backend in LABELS))
    lines, agreements = zip(*(line(name, folder) for name in names or known), strict=True)
    print("\n".join(lines))
    if not all(agreements) or any(backend == "ours" for backend, _ in failed):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
