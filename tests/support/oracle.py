"""Arguments in any layout, and the comparison of a compiled program with the evaluator."""

from dataclasses import dataclass, field

import numpy as np

import sdfg_backend
from tests.support.evaluator import evaluate

MEMORY_ORDERS = ("c", "fortran", "padded", "strided")


@dataclass
class Arguments:
    """The arguments of one call, and all the memory behind them, padding included."""

    values: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)
    memory: dict = field(default_factory=dict)

    def place(self, label, data, order, rng):
        """A copy of `data` in new memory, laid out in one of `MEMORY_ORDERS`."""
        axes = np.arange(data.ndim)
        steps, gaps = np.ones_like(axes), np.zeros_like(axes)
        if order in ("fortran", "padded"):
            axes = axes[::-1]
        if order in ("padded", "strided"):
            gaps = rng.integers(0, 3, data.ndim)
        if order == "strided":
            axes, steps = rng.permutation(axes), rng.choice([1, 2, -1], data.ndim)
        spans = np.array(data.shape, int) * abs(steps)
        self.memory[label] = np.full((spans + 2 * gaps)[axes], 77, data.dtype)
        view = self.memory[label].transpose(np.argsort(axes))
        view = view[*(slice(gap, gap + span) for gap, span in zip(gaps, spans, strict=True)), ...]
        view = view[*(slice(None, None, step) for step in steps), ...]
        view[...] = data
        return view


def located(array, start):
    return sdfg_backend.Field(array, start=tuple(start)) if any(start) else array


def differing_bits(actual, expected):
    """Where two arrays differ. All NaNs count as one, as their signs and payloads mean nothing."""
    if actual.dtype.kind != "f":
        return actual.view(f"u{actual.itemsize}") != expected.view(f"u{actual.itemsize}")
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return ~(same | (np.isnan(actual) & np.isnan(expected)))


def assert_matches_evaluator(program, builds, make_arguments):
    """Each of `builds`, a dict of callables, leaves all memory as the evaluator does.

    `make_arguments()` must give equal `Arguments`, in new memory, each time.
    """
    expected = make_arguments()
    evaluate(program, *expected.values.values(), offset_provider=expected.tables)
    for name, compiled in builds.items():
        actual = make_arguments()
        compiled(*actual.values.values(), offset_provider=actual.tables)
        for label, memory in actual.memory.items():
            wrong = differing_bits(memory, expected.memory[label])
            assert not wrong.any(), (
                f"{name}: {wrong.sum()} of the {wrong.size} elements behind '{label}' are wrong, "
                f"first at {np.argwhere(wrong)[0]}: {memory[wrong][:4]} "
                f"instead of {expected.memory[label][wrong][:4]}"
            )
