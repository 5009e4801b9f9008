"""The measurements. Each mode yields one row a program, with a value or a failure a backend."""

import contextlib
import dataclasses
import itertools
import math
import os
import pathlib
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.process import Failure, Process, thread_variables
from benchmarks.settings import KEPT, VARIANTS, Settings

#: Relative to a field's largest value. The peers fuse multiplications with additions.
TOLERANCE = {"float64": 1e-9, "float32": 1e-4}


@dataclasses.dataclass
class Row:
    program: str
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    #: What differs between the first backend's results and each other's; empty if they agree.
    differences: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    scratch: dict[str, float] = dataclasses.field(default_factory=dict)
    #: Further figures about sdfg_backend, by column heading.
    extra: dict[str, float] = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def attempt(self, backend: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.failures[backend] = str(failure)


def triad_bandwidth(threads: int) -> float:
    source = pathlib.Path(__file__).with_name("triad.cpp")
    with tempfile.TemporaryDirectory() as folder:
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        subprocess.run([*compiler, "-O3", "-fopenmp", source, "-o", f"{folder}/triad"], check=True)
        variables = os.environ | thread_variables(threads, pinned=True)
        return float(subprocess.check_output([f"{folder}/triad"], env=variables))


def differences(first: pathlib.Path, second: pathlib.Path) -> list[str]:
    """Compare two workers' written fields."""
    with np.load(first) as left, np.load(second) as right:
        found = [f"only one wrote {label}" for label in sorted(set(left) ^ set(right))]
        if not left and not right:
            found.append("neither wrote anything")
        for label in sorted(set(left) & set(right)):
            a, b = left[label], right[label]
            error = np.abs(a.astype(float) - b).max() / max(float(np.abs(b).max()), 1e-300)
            if not error <= TOLERANCE.get(a.dtype.name, 0.0):
                found.append(f"{label} by {error:.1e}")
    return found


@contextlib.contextmanager
def _checked(
    row: Row, name: str, backends: list[str], settings: Settings, pinned: bool = True
) -> Iterator[dict[str, Process]]:
    """The workers that built the program, one after another, with their results compared."""
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = {}
        for backend in backends:
            with row.attempt(backend):
                own = dataclasses.replace(settings, **VARIANTS.get(backend, {}))
                kind = "ours" if backend in VARIANTS else backend
                worker = stack.enter_context(Process(kind, name, own, pinned=pinned))
                row.scratch[backend] = worker.compile()["memory"]
                worker.ask("save", str(folder / f"{backend}.npz"))
                workers[backend] = worker
        for a, b in itertools.product(list(workers)[:1], list(workers)[1:]):
            row.differences[f"{a} and {b}"] = differences(folder / f"{a}.npz", folder / f"{b}.npz")
        yield workers


def _alternate(row: Row, workers: dict[str, Process], rounds: int, *request: Any) -> None:
    """Medians over rounds in which the backends take turns, so that drift reaches all alike."""
    samples: dict[str, list[float]] = {backend: [] for backend in workers}
    for _, backend in itertools.product(range(rounds), workers):
        if backend not in row.failures:
            with row.attempt(backend):
                samples[backend] += workers[backend].ask(*request)
    row.seconds = {b: statistics.median(s) for b, s in samples.items() if b not in row.failures}


def _traffic(name: str, settings: Settings, worker: Process, checked: bool) -> int:
    """Kept between runs, as it depends on the inputs alone and takes a call for each field."""
    path = KEPT / "traffic" / f"{name}-{settings.grid}-{settings.size}-{settings.levels}"
    with contextlib.suppress(FileNotFoundError, ValueError):
        return int(path.read_text())
    count = worker.ask("traffic")
    if checked:  # a wrong build would leave a wrong count behind
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(count))
    return count


def check(names: list[str], backends: list[str], settings: Settings) -> Iterator[Row]:
    for name in names:
        row = Row(name)
        with _checked(row, name, backends, settings, pinned=False):
            yield row


def run(names: list[str], backends: list[str], settings: Settings) -> Iterator[Row]:
    bandwidth = triad_bandwidth(settings.threads)
    backends = [*backends, *VARIANTS] if settings.variants else backends
    for name in names:
        row = Row(name)
        with _checked(row, name, backends, settings) as workers:
            _alternate(row, workers, settings.rounds, "time", 3)
            if "ours" in row.seconds and not any(row.differences.values()):
                with row.attempt("ours"):
                    count = _traffic(name, settings, workers["ours"], checked=len(workers) > 1)
                    share = 100 * count / row.seconds["ours"] / bandwidth
                    row.extra = {"MB": count / 1e6, f"% of {bandwidth / 1e9:.0f} GB/s": share}
        yield row


def calls(names: list[str], backends: list[str], settings: Settings) -> Iterator[Row]:
    for name, alternate in itertools.product(names, (False, True)):
        row = Row(f"{name}, alternating fields" if alternate else name)
        with _checked(row, name, backends, settings) as workers:
            _alternate(row, workers, settings.rounds, "overhead", alternate)
            if "ours" in row.seconds and not alternate:
                row.extra = workers["ours"].ask("api_overhead")
        yield row


def compile_(names: list[str], backends: list[str], settings: Settings) -> Iterator[Row]:
    def fresh(backend: str, name: str, cache: pathlib.Path, rival: float = math.inf) -> Any:
        """Only the quicker peer counts, so the second is stopped at its `rival`'s time."""
        with Process(backend, name, settings, pinned=False, cache=cache) as worker:
            worker.limit = min(worker.limit, rival)
            times = worker.compile()
            return times | {"call": min(worker.ask("time", 1))}

    with tempfile.TemporaryDirectory() as folder:
        primed, cache = pathlib.Path(folder, "primed"), pathlib.Path(folder, "cache")
        primed.mkdir()
        if "ours" in backends:
            # Of two equally small builds, only the first also makes the support object.
            row = Row("one-off support object")
            with row.attempt("ours"):
                # Discarded: the very first build also pays for Python's bytecode.
                fresh("ours", "arguments_5", pathlib.Path(folder))
                first, second = (fresh("ours", f"arguments_{n}", primed)["total"] for n in (5, 7))
                row.extra["one-off s"] = first - second
            yield row
        for name in names:
            row = Row(name)
            for backend in backends:
                if name.startswith("chain_") and backend != "ours":
                    continue
                shutil.copytree(primed, cache)
                with row.attempt(backend):
                    cold = fresh(backend, name, cache, row.seconds.get("dace", math.inf))
                    row.seconds[backend] = cold["total"]
                    if backend == "ours":
                        warm = fresh(backend, name, cache)
                        row.extra["front end s"] = cold["front_end"]
                        row.extra |= {name: s for name, s in cold.items() if name.endswith(" s")}
                        row.extra["warm ms"] = 1e3 * (
                            warm["total"] - warm["front_end"] - warm["call"]
                        )
                shutil.rmtree(cache)
            yield row
