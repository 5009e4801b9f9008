"""Valid arguments for a random program, and the check that its builds agree with the evaluator."""

from functools import partial

import numpy as np

from sdfg_backend.ir.printer import format_program
from sdfg_backend.ir.types import LOCAL, FieldType
from tests.support.evaluator import footprint
from tests.support.oracle import MEMORY_ORDERS, Arguments, assert_matches_evaluator, located
from tests.support.random_fields import MESH_DIMS

CALLS = 3


def check(case, compile):
    """`compile(program, optimize=..., layout=...)` gives a callable that takes NumPy arguments."""
    try:
        builds = {
            "optimised": compile(case.program, optimize=True, layout=case.layout),
            "unoptimised": compile(case.program, optimize=False, layout=case.layout),
        }
        for call in range(CALLS):
            assert_matches_evaluator(case.program, builds, partial(arguments, case, call))
    except Exception as error:
        error.add_note(f"Compiled with layout={case.layout!r}:\n{format_program(case.program)}")
        error.add_note(f"To repeat it, run this test with RANDOM_PROGRAMS_ONLY={case.seed}.")
        raise


def arguments(case, call):
    return ArgumentBuilder(case, call).build()


def union(a, b):
    return {dim: (min(a[dim][0], b[dim][0]), max(a[dim][1], b[dim][1])) for dim in a}


class ArgumentBuilder:
    def __init__(self, case, call):
        self.case, self.result = case, Arguments()
        self.rng = np.random.default_rng([case.seed, call])
        self.extremes = self.rng.random() < 0.25
        # Another layout may cost another build, so only the last call brings one.
        if call < CALLS - 1:
            self.orders = ["c"] if case.layout == "c" else ["fortran", "padded"]
        else:
            self.orders = self.pick([["c"], ["fortran"], ["strided"], MEMORY_ORDERS, MEMORY_ORDERS])

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def place(self, label, data):
        return self.result.place(label, data, self.pick(self.orders), self.rng)

    def data(self, dtype, shape):
        dtype = np.dtype(dtype.name)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind == "f":
            usual = self.rng.uniform(-2, 2, shape)
            extreme = [0.0, -0.0, 1.0, np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal]
        else:
            usual = self.rng.integers(-9 if dtype.kind == "i" else 0, 10, shape)
            extreme = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        rare = self.rng.random(shape) < 0.04 * self.extremes
        return np.where(rare, self.rng.choice(np.array(extreme, dtype), shape), usual.astype(dtype))

    def table(self, name, type):
        start, stop = self.case.world[type.source]
        entries = self.rng.integers(*self.case.world[type.target], (stop - start, type.width))
        if type.skip_value is not None:
            entries[self.rng.random(entries.shape) < self.pick([0, 0.1, 0.4])] = type.skip_value
        return located(self.place(name, entries.astype(type.dtype.name)), (start, 0))

    def scalar(self, slot):
        return self.pick(slot.values) if slot.values else self.data(slot.type, ())[()].item()

    def extent(self, slot, touched):
        """Seldom more than the call touches, so that a read too far is a read outside."""
        box = {}
        for dim in slot.type.dims:
            below, above = (self.pick([0, 0, 0, 1, 3]) for _ in range(2))
            if dim.kind == LOCAL:
                box[dim] = (0, self.case.program.tables[dim.name].width)
            elif slot.box is not None:
                box[dim] = slot.box[dim]
            elif dim in MESH_DIMS or slot.guarded:
                box[dim] = self.case.world[dim]
            else:
                start, stop = touched[dim] if touched else (0, 0)
                box[dim] = (start - below, stop + above)
        return box

    def field(self, slot, box):
        shape = [stop - start for start, stop in box.values()]
        array = self.place(str(slot.path), self.data(slot.type.dtype, shape))
        return located(array, [start for start, _ in box.values()])

    def aliases(self, first, second, box):
        """Two fields in one buffer, sometimes a point apart along the last dimension."""
        lag = int(self.rng.random() < 0.25 and bool(box) and list(box)[-1].kind != LOCAL)
        shape = [stop - start for start, stop in box.values()]
        shape[-1:] = [size + lag for size in shape[-1:]]
        array = self.place(f"{first.path} and {second.path}", self.data(first.type.dtype, shape))
        views = (array[..., 1:], array[..., :-1]) if lag else (array, array)
        starts = [start for start, _ in box.values()]
        return {s.path: located(v, starts) for s, v in zip((first, second), views, strict=True)}

    def by_parameter(self, values):
        members = tuple(values[slot.path] for slot in self.case.slots if len(slot.path) > 1)
        return {p.name: values.get((p.name,), members) for p in self.case.program.params}

    def build(self):
        program, slots = self.case.program, self.case.slots
        self.result.tables = {name: self.table(name, t) for name, t in program.tables.items()}
        fields = [slot for slot in slots if isinstance(slot.type, FieldType)]
        values = {slot.path: self.scalar(slot) for slot in slots if slot not in fields}
        values |= {slot.path: self.field(slot, self.extent(slot, None)) for slot in fields}
        touched = footprint(
            program, offset_provider=self.result.tables, **self.by_parameter(values)
        )
        boxes = {}
        for slot in fields:
            name, *member = slot.path
            box = touched[name][member[0]] if member else touched[name]
            boxes[slot.path] = self.extent(slot, box)
            values[slot.path] = self.field(slot, boxes[slot.path])
        free = [slot for slot in fields if slot.box is None]
        pairs = [(a, b) for a in free for b in free if a is not b and a.type == b.type]
        pairs = [pair for pair in pairs if pair[0].path[0].startswith("out")] or pairs
        if pairs and self.rng.random() < 0.35:
            first, second = self.pick(pairs)
            values |= self.aliases(first, second, union(boxes[first.path], boxes[second.path]))
        self.result.values = self.by_parameter(values)
        return self.result
