"""One backend with one program, in a process of its own that answers the driver's requests."""

import json
import logging.handlers
import os
import pathlib
import sys
import time
import timeit
from functools import partial
from typing import Any
from unittest import mock

import gt4py.next as gtx
import numpy as np
from gt4py.next.backend import Transforms

from benchmarks import cases
from benchmarks.settings import Settings

PROCESS = pathlib.Path("/proc/self")


def make_backend(name: str, program: Any, on_mesh: bool, layout: str) -> Any:
    """Each backend imports only its own packages, as its environment may lack the others'."""
    if name == "ours":
        import sdfg_backend

        return sdfg_backend.make_backend(device="cpu", layout=layout)
    if name == "gtfn":
        from gt4py.next.program_processors.runners.gtfn import GTFNBackendFactory

        return GTFNBackendFactory(otf_workflow__unstructured_horizontal_has_unit_stride=on_mesh)
    if on_mesh:
        from icon4py.model.common import model_backends, model_options

        return model_options.customize_backend(program, model_backends.BACKENDS["dace_cpu"])
    from gt4py.next.program_processors.runners.dace import make_dace_backend

    return make_dace_backend(gpu=False, auto_optimize=True)


def _peak_bytes() -> int:
    return 1024 * int(PROCESS.joinpath("status").read_text().partition("VmHWM:")[2].split()[0])


class Worker:
    def prepare(self, backend_name: str, name: str, options: dict[str, Any]) -> None:
        settings = Settings(**options)
        recipe = cases.recipe(name, settings)
        on_mesh = "Cell" in recipe.horizontal
        backend = make_backend(backend_name, recipe.program, on_mesh, settings.layout)
        self.case = cases.allocate(recipe, backend, settings)
        self.program = recipe.program.with_backend(backend).with_compilation_options(
            enable_jit=False
        )
        self.arguments = tuple(self.case.kwargs.values())
        self.in_place = bool(recipe.aliases)
        self.arrays = self.case.arrays()
        self.initial = {label: array.copy("K") for label, array in self.arrays.items()}

    def _call(self) -> None:
        self.program(*self.arguments, offset_provider=self.case.offset_provider)

    def _restore(self) -> None:
        for label, values in self.initial.items():
            self.arrays[label][...] = values

    def compile(self) -> dict[str, float]:
        """Seconds from `compile()` to the end of the first call, and GT4Py's front end's share.

        `memory` is how far that call raised the resident bytes, which is mostly its scratch.
        """
        spans, front_end = [], Transforms.__call__

        def timed(*args: Any) -> Any:
            begin = time.perf_counter()
            lowered = front_end(*args)
            spans.append(time.perf_counter() - begin)
            return lowered

        stages = logging.handlers.BufferingHandler(capacity=1000)
        logging.getLogger("sdfg_backend.stages").addHandler(stages)
        logging.getLogger("sdfg_backend.stages").setLevel(logging.DEBUG)
        variant = {name: [value] for name, value in self.case.static.items()}
        with mock.patch.object(Transforms, "__call__", timed):
            start = time.perf_counter()
            self.program.compile(offset_provider=self.case.offset_provider, **variant)
            gtx.wait_for_compilation()
            PROCESS.joinpath("clear_refs").write_text("5")  # resets the peak
            before = _peak_bytes()
            self._call()
            total = time.perf_counter() - start
        ours = {f"{record.args[0]} s": record.args[1] for record in stages.buffer}
        return {"total": total, "front_end": sum(spans), "memory": _peak_bytes() - before, **ours}

    def save(self, path: str) -> None:
        """Write the fields that the first call changed. Only those are restored from now on."""
        self.initial = {
            label: values
            for label, values in self.initial.items()
            if not np.array_equal(values, self.arrays[label])
        }
        written: dict[str, Any] = {label: self.arrays[label] for label in self.initial}
        if broken := [label for label, array in written.items() if not np.isfinite(array).all()]:
            raise ArithmeticError(f"the result is not finite in {', '.join(broken)}")
        np.savez(path, **written)

    def traffic(self) -> int:
        """Bytes that must move: each element written, and each field that the result depends on.

        Dependence is found by filling one field at a time with NaN, so a field of which only some
        levels matter counts whole. Neighbour tables are left out.
        """
        self._restore()
        self._call()
        changed = {label: self.arrays[label] != values for label, values in self.initial.items()}
        expected = {label: self.arrays[label].copy("K") for label in changed}
        total = sum(int(mask.sum()) * expected[label].itemsize for label, mask in changed.items())
        for array in self.arrays.values():
            self._restore()
            original = array.copy("K")
            if array.dtype.kind == "f":
                array[...] = np.nan
                self._call()
            differs = (((self.arrays[k] != expected[k]) & changed[k]).any() for k in changed)
            if array.dtype.kind != "f" or any(differs):
                total += array.nbytes
            array[...] = original
        return total

    def time(self, calls: int) -> list[float]:
        """Seconds for each of `calls` calls, after one that wakes the threads."""
        self._restore()
        # A program that overwrites its input would otherwise rain its clouds out.
        setup = self._restore if self.in_place else "pass"
        return timeit.repeat(self._call, setup, repeat=calls + 1, number=1)[1:]

    def overhead(self, alternate: bool) -> list[float]:
        """Seconds a call; with `alternate`, the first input and the output swap every time."""
        program, first, tables = self.program, self.arguments, self.case.offset_provider
        kwargs = self.case.kwargs
        swap = {"f0": kwargs["out"], "out": kwargs["f0"]} if alternate else {}
        second = tuple((kwargs | swap).values())

        def two_calls() -> None:
            program(*first, offset_provider=tables)
            program(*second, offset_provider=tables)

        return [seconds / 1000 for seconds in timeit.repeat(two_calls, repeat=4, number=500)[1:]]

    def api_overhead(self) -> dict[str, float]:
        """Microseconds a call through the Python API, with bare arrays and with `Field`s."""
        import sdfg_backend
        from sdfg_backend.frontend import export

        run = sdfg_backend.compile(export(self.program))
        bare = [getattr(value, "ndarray", value) for value in self.arguments]
        described = [sdfg_backend.Field(a) if isinstance(a, np.ndarray) else a for a in bare]
        return {
            f"µs API, {label}": 1e3 * min(timeit.repeat(partial(run, *args), repeat=4, number=1000))
            for label, args in (("arrays", bare), ("Fields", described))
        }


def main() -> None:
    # Compilers print to standard output, so the replies keep it to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.setrecursionlimit(100_000)  # GT4Py recurses as deep as a program is long
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
