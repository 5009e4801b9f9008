"""What a source program means, in plain NumPy. It shares only the IR's classes with the product.

A field is a function from arrays of indices to values, so nothing is stored but the results of
scans. A statement is walked twice: from its outputs to its inputs, to find the box on which each
field is needed, which is where a scan starts, and then for the values.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from sdfg_backend.ir.nodes import Axis, Call, CartesianOffset, Lambda, Literal, Ref, TableOffset
from sdfg_backend.ir.program import IfStmt
from sdfg_backend.ir.types import LOCAL, VERTICAL, Dimension, FieldType, ListType, TupleType


def evaluate(program, *args, offset_provider=None, **named):
    """Run a program, taking the arguments of a compiled one and writing to them as it does."""
    with np.errstate(all="ignore"):
        Evaluator(program, args, named, offset_provider, stores=True).run(program.body)


def footprint(program, *args, offset_provider=None, **named):
    """For each parameter, the box `{dimension: (start, stop)}` around all that a call touches.

    It is None for a scalar or an untouched field, and a tuple for a tuple. Run-time shifts count
    as zero. Fields are neither read nor written, so they may be of any size.
    """
    with np.errstate(all="ignore"):
        evaluator = Evaluator(program, args, named, offset_provider, stores=False)
        evaluator.run(program.body)
    boxes = functools.partial(each, lambda value: getattr(value, "box", None))
    return {param.name: boxes(evaluator.names[param.name]) for param in program.params}


def _divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _rounding(function):
    return lambda a: function(a) if a.dtype.kind == "f" else a


SAME_IN_NUMPY = """abs minimum maximum mod fmod power less less_equal greater greater_equal isnan
    isinf isfinite sqrt cbrt exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh
    arctanh"""
SCALAR_FUNCTIONS = {
    **{name: getattr(np, name) for name in SAME_IN_NUMPY.split()},
    **{name: _rounding(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    "plus": np.add,
    "minus": np.subtract,
    "multiplies": np.multiply,
    "divides": _divide,
    "floordiv": np.floor_divide,
    "neg": np.negative,
    "eq": np.equal,
    "not_eq": np.not_equal,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor_": np.bitwise_xor,
    "not_": np.logical_not,
    "gamma": lambda a: np.vectorize(math.gamma, [a.dtype])(a),
}


class Slots:
    """A list of neighbours' values, and where each of those neighbours exists."""

    def __init__(self, values, exists):
        self.values, self.exists = values, exists


def each(function, *values):
    """Apply a function of arrays to all the members of tuples and all the slots of lists."""
    if isinstance(values[0], tuple):
        return tuple(each(function, *members) for members in zip(*values, strict=True))
    if any(isinstance(value, Slots) for value in values):
        return map_slots(functools.partial(each, function), *values)
    return function(*values)


def slot(value, n):
    """A constant list is just its value."""
    return value.values[n] if isinstance(value, Slots) else value


def map_slots(function, *values):
    lists = [value for value in values if isinstance(value, Slots)]
    if not lists:
        return function(*values)
    masks = zip(*(value.exists for value in lists), strict=True)
    exists = [functools.reduce(np.logical_and, mask) for mask in masks]
    return Slots([function(*(slot(v, n) for v in values)) for n in range(len(exists))], exists)


def select(mask, true, false):
    return each(functools.partial(np.where, mask), true, false)


def missing(dtype):
    return dtype.type(np.nan if dtype.kind == "f" else 0)


def only_where(mask, value):
    return each(lambda array: np.where(mask, array, missing(array.dtype)), value)


def lookup(array, starts, indices):
    """The elements at these indices, and which of the indices are inside the array."""
    inside, offsets = np.True_, []
    for index, start, size in zip(indices, starts, array.shape, strict=True):
        inside = inside & (index >= start) & (index < start + size)
        offsets.append(np.clip(index - start, 0, max(size - 1, 0)))
    values = array[tuple(offsets)] if array.size else missing(array.dtype)
    return only_where(inside, values), inside


class Points(NamedTuple):
    index: dict  # for each dimension, an array of indices; they broadcast against each other
    wanted: Any = np.True_  # the points whose values matter
    planning: bool = False

    def within(self, mask):
        return self._replace(wanted=self.wanted & mask)


def grid(box, planning=False):
    ranges = np.ix_(*(np.arange(*bounds) for bounds in box.values()))
    return Points(dict(zip(box, ranges, strict=True)), planning=planning)


class Field:
    def __init__(self, compute):
        self.compute, self.box, self.zeros = compute, None, None

    def need(self, points):
        box = {}
        for dim, index in points.index.items():
            index, wanted = np.broadcast_arrays(index, points.wanted)
            box[dim] = int(index[wanted].min()), int(index[wanted].max()) + 1
        old = box if self.box is None else self.box
        # A field does not vary along a dimension that one of its readers lacks.
        self.box = {
            dim: (min(old[dim][0], start), max(old[dim][1], stop))
            for dim, (start, stop) in box.items()
            if dim in old
        }


def blank(value):
    """A stand-in for a value that does not matter, which hides no slot of the lists it meets."""
    if isinstance(value, Slots):
        return Slots(list(map(blank, value.values)), [np.True_] * len(value.exists))
    return tuple(map(blank, value)) if isinstance(value, tuple) else np.zeros_like(value)


def read(field, points):
    if isinstance(field, tuple):
        return tuple(read(member, points) for member in field)
    if not isinstance(field, Field):
        return field
    if np.any(points.wanted):
        if not points.planning:
            return field.compute(points)
        field.need(points)
    if field.zeros is None:
        nowhere = Points(dict.fromkeys(points.index, np.int64(0)), np.False_, planning=True)
        field.zeros = blank(field.compute(nowhere))
    return field.zeros


class Stored(Field):
    """A field in an array. `neighbours(local, index)` gives the masks of a sparse one's slots."""

    def __init__(self, dims, value, neighbours=None):
        super().__init__(self.load)
        self.dims, self.neighbours = dims, neighbours
        self.array = value if isinstance(value, np.ndarray) else value.array
        self.starts = getattr(value, "start", None) or (0,) * len(dims)
        self.local = next((dim for dim in dims if dim.kind == LOCAL), None)

    def bounds(self, dim):
        axis = self.dims.index(dim)
        return self.starts[axis], self.starts[axis] + self.array.shape[axis]

    def at(self, index):
        return lookup(self.array, self.starts, [index[dim] for dim in self.dims])

    def load(self, points):
        if not self.local:
            return self.at(points.index)[0]
        exists = self.neighbours(self.local, points.index)
        values = [self.at({**points.index, self.local: n})[0] for n in range(len(exists))]
        return Slots(values, exists)

    def store(self, box, value):
        index = grid(box).index
        slots = range(*self.bounds(self.local)) if self.local else [0]
        for n in slots:
            where = {**index, self.local: n}
            if not np.all(self.at(where)[1]):
                raise IndexError(f"the domain {box} reaches outside its output")
            if slot(value, n).dtype != self.array.dtype:
                raise TypeError(f"{slot(value, n).dtype} is stored in {self.array.dtype}")
            offsets = (where[dim] - at for dim, at in zip(self.dims, self.starts, strict=True))
            self.array[tuple(offsets)] = slot(value, n)


class Placed(NamedTuple):
    array: np.ndarray
    start: tuple


class Iterator(NamedTuple):
    field: Any
    points: Points
    exists: Any = np.True_

    def deref(self):
        return only_where(self.exists, read(self.field, self.points.within(self.exists)))


class Lifted(NamedTuple):
    stencil: Any
    arguments: tuple

    def deref(self):
        return self.stencil(*self.arguments)


def is_region(value):
    return isinstance(value, Dimension | dict) or callable(value)


def on_points(value, index):
    """An operand of `concat_where`'s condition, at these indices."""
    if isinstance(value, Dimension):
        return index[value]
    if isinstance(value, dict):
        masks = [
            (index[dim] >= start) & (index[dim] < stop) for dim, (start, stop) in value.items()
        ]
        return functools.reduce(np.logical_and, masks)
    return value(index) if callable(value) else value


def scalar_function(name, *args):
    if any(map(is_region, args)):
        return lambda index: SCALAR_FUNCTIONS[name](*(on_points(arg, index) for arg in args))
    return SCALAR_FUNCTIONS[name](*args)


class Evaluator:
    """Each builtin that is no scalar function is the method `do_<name>`."""

    def __init__(self, program, args, named, tables, stores):
        self.program, self.stores = program, stores
        self.fields = []  # those of the current statement, each after those that it reads
        self.tables = {
            name: Stored((type.source, type.local), tables[name])
            for name, type in program.tables.items()
            if name in (tables or {})
        }
        given = {param.name: arg for param, arg in zip(program.params, args, strict=False)} | named
        self.names = {p.name: self.argument(p.type, given[p.name]) for p in program.params}
        for name, function in program.functions.items():
            self.names[name] = self.value(function, self.names)
        for temp in program.temporaries:
            self.names[temp.name] = self.allocate(temp.dtype, self.value(temp.domain, self.names))

    def argument(self, type, value):
        if isinstance(type, TupleType):
            return tuple(self.argument(*pair) for pair in zip(type.members, value, strict=True))
        if isinstance(type, FieldType):
            return Stored(type.dims, value, self.slots_that_exist)
        return np.dtype(type.name).type(value)

    def allocate(self, type, box):
        if isinstance(type, TupleType):
            return tuple(self.allocate(member, box) for member in type.members)
        if isinstance(type, ListType):
            width = self.program.tables[self.table_along(type.dim)].width
            return self.allocate(type.element, {**box, type.dim: (0, width)})
        shape = [max(stop - start, 0) for start, stop in box.values()]
        array = np.full(shape, missing(np.dtype(type.name)))
        starts = tuple(start for start, _ in box.values())
        return Stored(tuple(box), Placed(array, starts), self.slots_that_exist)

    def run(self, body):
        for stmt in body:
            if isinstance(stmt, IfStmt):
                self.run(stmt.then if self.value(stmt.condition, self.names) else stmt.otherwise)
            else:
                self.assign(stmt)

    def assign(self, stmt):
        self.fields = []
        parts = (self.value(expr, self.names) for expr in (stmt.target, stmt.domain, stmt.expr))
        outputs = list(self.outputs(*parts))
        for target, box, field in outputs:
            target.need(grid(box))
            read(field, grid(box, planning=True))
        for field in reversed(self.fields):
            if field.box is not None:
                field.compute(grid(field.box, planning=True))
        if self.stores:
            results = [each(np.array, read(field, grid(box))) for _, box, field in outputs]
            for (target, box, _), result in zip(outputs, results, strict=True):
                target.store(box, result)

    def outputs(self, target, domain, field):
        if isinstance(target, tuple):
            for n, member in enumerate(target):
                box = domain[n] if isinstance(domain, tuple) else domain
                yield from self.outputs(member, box, self.do_tuple_get(n, field))
        elif all(start < stop for start, stop in domain.values()):
            yield target, domain, field

    def value(self, expr, names):
        match expr:
            case Literal():
                return np.dtype(expr.type.name).type(expr.value)
            case Axis():
                return expr.dim
            case TableOffset() | CartesianOffset():
                return expr
            case Ref():
                return names[expr.name] if expr.name in names else self.builtin(expr.name)
            case Lambda():
                return lambda *args: self.value(
                    expr.body, names | dict(zip(expr.params, args, strict=True))
                )
            case Call():
                return self.value(expr.fun, names)(*[self.value(arg, names) for arg in expr.args])

    def builtin(self, name):
        if name in SCALAR_FUNCTIONS:
            return functools.partial(scalar_function, name)
        return getattr(self, f"do_{name}", None) or np.dtype(name)

    def field(self, compute):
        self.fields.append(Field(compute))
        return self.fields[-1]

    # Tuples, domains and whole fields.

    def do_make_tuple(self, *members):
        return members

    def do_tuple_get(self, n, value):
        if isinstance(value, Field):
            return self.field(lambda points: read(value, points)[n])
        return value[n]

    def do_named_range(self, dim, start, stop):
        return {dim: (int(start), int(stop))}

    def do_cartesian_domain(self, *ranges):
        return {dim: bounds for named in ranges for dim, bounds in named.items()}

    do_unstructured_domain = do_cartesian_domain

    def do_get_domain_range(self, field, dim):
        while isinstance(field, tuple):
            field = field[0]
        return tuple(map(np.int64, field.bounds(dim)))

    def do_cast_(self, value, dtype):
        return value.astype(dtype)

    def do_broadcast(self, field, dims):
        return field

    def do_index(self, dim):
        return self.field(lambda points: points.index[dim].astype(np.int32))

    def do_if_(self, condition, true, false):
        # Both branches are already evaluated. In a stencil that has marked what they read as
        # needed; outside one they are fields that nobody has read yet.
        if np.ndim(condition) == 0:
            return true if condition else false
        return select(condition, true, false)

    def do_concat_where(self, region, true, false):
        if tuples := [branch for branch in (true, false) if isinstance(branch, tuple)]:
            return tuple(
                self.do_concat_where(region, *(self.do_tuple_get(n, b) for b in (true, false)))
                for n in range(len(tuples[0]))
            )

        def compute(points):
            mask = on_points(region, points.index)
            return select(mask, read(true, points.within(mask)), read(false, points.within(~mask)))

        return self.field(compute)

    def do_as_fieldop(self, stencil, domain=None):
        def apply(*fields):
            if isinstance(stencil, Scan):
                self.fields.append(stencil.over(fields))
                return self.fields[-1]
            return self.field(lambda points: stencil(*(Iterator(f, points) for f in fields)))

        return apply

    def do_scan(self, step, forward, init):
        return Scan(step, forward, init)

    # Iterators and lists.

    def table_along(self, local):
        names = [name for name, table in self.program.tables.items() if table.local == local]
        return local.name if local.name in self.program.tables else names[0]

    def neighbour(self, name, n, index):
        type = self.program.tables[name]
        entry, inside = self.tables[name].at({**index, type.local: n})
        return entry.astype(np.int64), inside & (entry != type.skip_value)

    def slots_that_exist(self, local, index):
        name = self.table_along(local)
        type = self.program.tables[name]
        if type.skip_value is None:
            return [np.True_] * type.width
        return [self.neighbour(name, n, index)[1] for n in range(type.width)]

    def move(self, iterator, offset, amount):
        if isinstance(iterator, Lifted):
            moved = (self.move(argument, offset, amount) for argument in iterator.arguments)
            return Lifted(iterator.stencil, tuple(moved))
        index, exists = dict(iterator.points.index), iterator.exists
        if isinstance(offset, TableOffset):
            type = self.program.tables[offset.name]
            entry, present = self.neighbour(offset.name, amount, index)
            del index[type.source]
            index[type.target], exists = entry, exists & present
        else:
            index[offset.target] = index.pop(offset.source) + np.asarray(amount, np.int64)
        return Iterator(iterator.field, iterator.points._replace(index=index), exists)

    def do_shift(self, *moves):
        def shift(iterator):
            for offset, amount in zip(moves[::2], moves[1::2], strict=True):
                iterator = self.move(iterator, offset, amount)
            return iterator

        return shift

    def do_lift(self, stencil):
        return lambda *iterators: Lifted(stencil, iterators)

    def do_deref(self, iterator):
        return iterator.deref()

    def do_can_deref(self, iterator):
        return iterator.exists

    def do_neighbors(self, offset, iterator):
        width = self.program.tables[offset.name].width
        moved = [self.move(iterator, offset, n) for n in range(width)]
        return Slots([it.deref() for it in moved], [it.exists for it in moved])

    def do_make_const_list(self, value):
        return value

    def do_list_get(self, n, values):
        return slot(values, int(n))

    def do_map_list(self, function):
        return functools.partial(map_slots, function)

    def do_reduce(self, function, init):
        def fold(*lists):
            total, rows = init, map_slots(lambda *row: row, *lists)
            for row, exists in zip(rows.values, rows.exists, strict=True):
                total = select(exists, function(total, *row), total)
            return total

        return fold


class Scan:
    def __init__(self, step, forward, init):
        self.step, self.forward, self.init = step, forward, init

    def over(self, fields):
        def advance(carry, points):
            return self.step(carry, *(Iterator(field, points) for field in fields))

        @functools.cache
        def sweep():
            box = result.box
            axis = next(dim for dim in box if dim.kind == VERTICAL)
            order = 1 if self.forward else -1
            carry, levels = self.init, []
            for k in range(*box[axis])[::order]:
                carry = advance(carry, grid({**box, axis: (k, k + 1)}))
                levels.append(carry)
            shape = [1 if dim == axis else stop - start for dim, (start, stop) in box.items()]

            def stack(*planes):
                planes = [np.broadcast_to(plane, shape) for plane in planes]
                array = np.concatenate(planes, list(box).index(axis))
                return Stored(tuple(box), Placed(array, tuple(start for start, _ in box.values())))

            return each(stack, *levels[::order])

        def compute(points):
            return advance(self.init, points) if points.planning else read(sweep(), points)

        result = Field(compute)
        return result
