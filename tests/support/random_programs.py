"""Random well-typed programs, made only of operations that every machine rounds alike."""

import random
from dataclasses import dataclass

from hypothesis import strategies as st

from sdfg_backend.ir.program import Program
from sdfg_backend.ir.types import FieldType, ListType
from tests.support import gtir as g
from tests.support.gtir import BOOL
from tests.support.random_fields import MESH_DIMS, Bound, FieldBuilder, Scope
from tests.support.random_scalars import Slot


@dataclass
class Case:
    seed: int
    layout: str  # to compile for
    program: Program
    slots: list[Slot]
    world: dict  # the range of each dimension in which the domains lie


def cases():
    """Hypothesis draws only the seed: its own draws repeat and vary too little for their cost."""
    return st.integers(0, 2**32).map(generate)


def generate(seed):
    rng = random.Random(seed)
    builder = ProgramBuilder(rng)
    program = builder.program(f"random_{seed}")
    return Case(seed, rng.choice(["c", "gt4py"]), program, builder.slots, builder.world)


class ProgramBuilder(FieldBuilder):
    def program(self, name):
        # A temporary is filled first, but the reach of its readers is known only at the end.
        kinds = [self.output_type() for _ in range(self.choice([0, 0, 0, 1, 1, 2]))]
        fills = [self.field(type.dims, type.dtype, Scope(2)) for type in kinds]
        temps = [Bound(self.name("tmp"), type) for type in kinds]
        self.readable += temps * 2
        self.reach = dict.fromkeys(self.world, 0)
        body = self.block(self.choice([1, 1, 1, 2, 2, 3]), self.choice([2, 3, 3, 4]), temps)
        declarations, first = [], []
        for temp, fill in zip(temps, fills, strict=True):
            domain = {
                dim: (
                    self.integer([self.world[dim][0] - self.reach[dim]]),
                    self.integer([self.world[dim][1] + self.reach[dim]]),
                )
                for dim in temp.type.axes
            }
            local, dtype = temp.type.local, temp.type.dtype
            element = ListType(local, dtype) if local else dtype
            declarations.append(g.temporary(temp.ref, domain, element))
            first.append(g.assign(temp.ref, fill, domain))
        params = {slot.path[0]: slot.type for slot in self.slots}
        if "state" in params:
            params["state"] = tuple(slot.type for slot in self.slots if slot.path[0] == "state")
        context = {"tables": self.tables, "functions": self.functions, "temporaries": declarations}
        return g.program(*first, *body, name=name, **context, **params)

    def block(self, length, depth, temps=()):
        body = []
        for _ in range(length):
            if depth > 1 and self.chance(0.12):
                then, otherwise = (self.block(self.choice(n), depth - 1) for n in ([1, 2], [0, 1]))
                body.append(g.if_stmt(self.condition(), then, otherwise))
            else:
                body.append(self.assignment(Scope(depth if length == 1 else min(depth, 3))))
        for temp in temps:
            value = self.mixed_with(temp.ref, temp.type, Scope(1))
            target = self.new_field("out", temp.type)
            body.append(g.assign(target, value, self.domain(temp.type.axes)))
        return body

    def output_type(self):
        dims = self.grid_dims()
        if self.chance(0.1):
            dims = tuple(dim for dim in dims if self.chance(0.6))
        if dims and dims[0] in MESH_DIMS and self.chance(0.12):
            dims = self.sparse_dims(dims)
        return FieldType(dims, self.dtype())

    def bounds(self, dim):
        """The starts and the stops to choose from: mostly near the ends, seldom empty."""
        start, stop = self.world[dim]
        margin = (stop - start - 1) // 2
        insets = [0, 0, 0, min(1, margin), min(2, margin), self.rng.randint(0, margin)] * 8
        return [start + n for n in insets] + [stop], [stop - n for n in insets] + [start]

    def domain(self, axes):
        return {dim: tuple(map(self.integer, self.bounds(dim))) for dim in axes}

    def output(self, type):
        """A target, its domain, and whether the program has read it."""
        known = [bound.ref for bound in self.readable if bound.type == type]
        if known and self.chance(0.35):
            return self.choice(known), self.domain(type.axes), True
        if self.chance(0.2):
            box = {dim: sorted(map(self.choice, self.bounds(dim))) for dim in type.axes}
            target = self.slot("whole", type, box=box).ref
            return target, g.extent(target, *type.axes), False
        return self.new_field("out", type), self.domain(type.axes), self.chance(0.15)

    def mixed_with(self, field, type, scope):
        """A new field that depends on `field`, at the same point or one nearby."""
        if set(type.axes) - set(MESH_DIMS) and self.chance(0.5):
            field = g.shifted(field, *self.step(type.dims))
        combine = g.map_sparse if type.local else g.pointwise
        name = "xor_" if type.dtype == BOOL else "minus"
        return combine(name, self.field(type.dims, type.dtype, scope), field)

    def value_for(self, type, in_place, scope):
        own = [bound.ref for bound in scope.lets if bound.type == type] + in_place
        if own:
            return self.mixed_with(self.choice(own), type, scope.inner)
        return self.field(type.dims, type.dtype, scope)

    def assignment(self, scope):
        first = self.output_type()
        if self.chance(0.6):
            target, domain, in_place = self.output(first)
            return g.assign(target, self.value_for(first, [target] * in_place, scope), domain)
        if self.chance(0.35):
            dtypes = [first.dtype, self.dtype()]
            value = self.fields(first.dims, dtypes, scope.inner)
            types = [FieldType(first.dims, dtype) for dtype in dtypes]
            if self.chance(0.5):
                targets = tuple(self.new_field("out", type) for type in types)
                return g.assign(targets, value, self.domain(first.axes))
            targets, domains, _ = zip(*map(self.output, types), strict=True)
            return g.assign(targets, value, domains)
        types = [first] + [
            self.choice([first, self.output_type()]) for _ in range(self.choice([1, 2]))
        ]
        name, value, scope = self.producer(first.axes, first.dtype, scope.inner)
        targets, domains, in_place = zip(*map(self.output, types), strict=True)
        read = [(t, type) for t, type, flag in zip(targets, types, in_place, strict=True) if flag]
        values = tuple(
            self.value_for(type, [t for t, other in read if other == type], scope) for type in types
        )
        return g.assign(targets, g.let(values, **{name: value}), domains)
