"""The scalar parts of random programs: operations, literals and parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdfg_backend.ir.types import SCALAR_TYPES
from tests.support import gtir as g
from tests.support.gtir import BOOL, FLOAT32, FLOAT64, INT32, INT64, op

DTYPES = [FLOAT64] * 14 + [FLOAT32] * 3 + [INT32] * 2 + [INT64, BOOL]
RARE_DTYPES = [SCALAR_TYPES[name] for name in ("int8", "int16", "uint8", "uint32", "uint64")]
COMPARISONS = ["less", "less_equal", "greater", "greater_equal", "eq", "not_eq"]


@dataclass
class Slot:
    """A field or scalar that a call passes."""

    path: tuple  # the parameter's name, then an index if that is a tuple
    type: Any
    values: list | None = None  # those that a scalar may take, if not any
    box: dict | None = None  # the field's extent, where a domain is taken from it
    guarded: bool = False  # read only under `where`, so that it may be too small

    @property
    def ref(self):
        return g.get(*self.path)


class ScalarBuilder:
    def __init__(self, rng):
        self.rng, self.choice = rng, rng.choice
        self.slots, self.count = [], 0

    def chance(self, probability):
        return self.rng.random() < probability

    def weighted(self, options):
        return self.rng.choices(list(options), list(options.values()))[0]

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.choice(['', '', '_', 'ᐞ'])}{self.count}"

    def dtype(self):
        return self.choice(RARE_DTYPES if self.chance(0.04) else DTYPES)

    def slot(self, stem, type, **details):
        members = sum(slot.path[0] == "state" for slot in self.slots)
        path = ("state", members) if self.chance(0.1) else (self.name(stem),)
        self.slots.append(Slot(path, type, **details))
        return self.slots[-1]

    def literal(self, dtype):
        values = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, -1.7, 3.25] if dtype.is_float else range(5)
        return np.dtype(dtype.name).type(self.choice(values))

    def scalar(self, dtype, literal=0.5):
        if self.chance(literal):
            return self.literal(dtype)
        known = [slot for slot in self.slots if slot.type == dtype and slot.values is None]
        return (self.choice(known) if known and self.chance(0.5) else self.slot("s", dtype)).ref

    def integer(self, values):
        """One of `values`, chosen now or at each call."""
        dtype = self.choice([INT32, INT32, INT64])
        number = np.dtype(dtype.name).type
        if self.chance(0.45):
            return number(self.choice(values))
        if self.chance(0.2):
            return op.minus(self.slot("n", dtype, values=[v + 1 for v in values]).ref, number(1))
        return self.slot("n", dtype, values=values).ref

    def condition(self):
        if self.chance(0.7):
            return self.scalar(BOOL, literal=0.1)
        dtype = self.choice([FLOAT64, INT32])
        return g.call(self.choice(COMPARISONS[:4]), self.scalar(dtype, 0), self.scalar(dtype))

    def cast(self, source, dtype):
        if source.is_float and dtype.is_integer:
            # NaN, and a float outside the integer's range, have no defined conversion.
            limit, zero = np.dtype(source.name).type(100), np.dtype(dtype.name).type(0)
            return lambda x: op.if_(op.less(op.abs(x), limit), op.cast_(op.abs(x), dtype), zero)
        return lambda x: op.cast_(x, dtype)

    def extremum(self, dtype):
        name = self.choice(["minimum", "maximum"])
        if not dtype.is_float:
            return name
        # NumPy's choice between 0.0 and -0.0 depends on the processor, and adding 0.0 hides it.
        return lambda x, y: op.plus(g.call(name, x, y), np.dtype(dtype.name).type(0))

    def operation(self, dtype):
        """A function that gives a `dtype`, and the dtypes of its operands."""
        one, two, other = [dtype], [dtype, dtype], self.dtype()
        options = [(self.cast(other, dtype), [other]), ("if_", [BOOL, *two])]
        if dtype == BOOL:
            options += [(name, [other, other]) for name in COMPARISONS + COMPARISONS[:4]]
            options += [("and_", two), ("or_", two), ("xor_", two), ("not_", one)]
            options += [(self.choice(["isnan", "isinf", "isfinite"]), [FLOAT64])]
            return self.choice(options)
        options += [(name, two) for name in ("plus", "minus", "multiplies") * 3 + ("divides",)]
        options += [(self.extremum(dtype), two), (self.choice(["neg", "abs"]), one)]
        options += [(self.choice(["mod", "fmod", "floordiv"]), two)]
        if dtype.is_float:
            options += [(lambda x: op.sqrt(op.abs(x)), one)]
            options += [(self.choice(["floor", "ceil", "trunc"]), one)]
        else:
            exponent = self.literal(dtype)
            options += [(lambda x: op.power(x, exponent), one)]
        return self.choice(options)

    def formula(self, dtype, terms, depth=2):
        """An expression that uses every one of `terms`, which are (expression, dtype) pairs."""
        if len(terms) > 1:
            cut = self.rng.randrange(1, len(terms))
            left, right = (self.formula(dtype, t, depth - 1) for t in (terms[:cut], terms[cut:]))
            if self.chance(0.15):
                test = op.less(left, self.literal(dtype)) if dtype != BOOL else left
                return op.if_(test, right, left)
            names = ["xor_", "or_"] if dtype == BOOL else ["plus", "minus", "multiplies"]
            return g.call(self.choice(names), left, right)
        value, source = terms[0]
        if source != dtype:
            value = g.call(self.cast(source, dtype), value)
        if depth <= 0 or self.chance(0.5):
            return value
        function, (first, *rest) = self.operation(dtype)
        value = self.formula(first, [(value, dtype)], 0)
        return g.call(function, value, *map(self.literal, rest))

    def expensive(self, dtype):
        """A function of two values that costs more than storing its result does."""
        one = np.dtype(dtype.name).type(1)
        size = op.plus(op.multiplies("x", "x"), one)
        value = "x"
        for _ in range(self.rng.randint(3, 8)):
            step = op.divides(op.plus("x", "y"), op.sqrt(size) if dtype.is_float else size)
            value = g.let(value, x=step)
        return g.lambda_(["x", "y"], value)
