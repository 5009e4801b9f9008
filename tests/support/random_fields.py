"""The field expressions of random programs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sdfg_backend.ir.types import LOCAL, FieldType
from tests.support import gtir as g
from tests.support.gtir import BOOL, INT32, INT64, K, op
from tests.support.random_scalars import COMPARISONS, ScalarBuilder

MESH_DIMS = (g.Cell, g.Edge, g.Vertex)


class Bound(NamedTuple):
    """A field that an expression can name."""

    ref: Any
    type: FieldType
    has_scan: bool = False


@dataclass(frozen=True)
class Scope:
    depth: int
    lets: tuple[Bound, ...] = ()
    scans: bool = True  # a scan has no defined range under a run-time shift

    @property
    def inner(self):
        return replace(self, depth=self.depth - 1)


def axes_of(dims):
    return tuple(dim for dim in dims if dim.kind != LOCAL)


class FieldBuilder(ScalarBuilder):
    """Each method named in `field` gives an expression of exactly the dimensions asked for."""

    def __init__(self, rng):
        super().__init__(rng)
        self.tables, self.functions, self.readable = {}, {}, []
        self.scans = 0  # so far, with each use of a let that holds one
        self.on_mesh, large = self.chance(0.5), self.chance(0.15)
        if self.on_mesh:
            starts = {dim: self.choice([0, 0, 0, 3]) for dim in MESH_DIMS}
            sizes = {dim: rng.randint(*((300, 2500) if large else (2, 11))) for dim in MESH_DIMS}
            self.vertical = (K,) if self.chance(0.85) else ()
        else:
            self.dims = self.choice([(g.I,), (K,), (g.I, g.J), (g.I, K), *[(g.I, g.J, K)] * 4])
            starts = {dim: self.choice([0, 0, 1, -3, 7]) for dim in (g.I, g.J)}
            span = (60, 80) if g.J in self.dims else (300, 2500)
            sizes = {dim: rng.randint(*(span if large else (1, 9))) for dim in (g.I, g.J)}
        starts[K], sizes[K] = self.choice([0, 0, 1, -2]), self.choice([1, 3, 4, 5, 6, 9, 19])
        self.world = {dim: (starts[dim], starts[dim] + sizes[dim]) for dim in starts}
        self.reach = dict.fromkeys(self.world, 0)  # no chain of shifts goes further than this

    def grid_dims(self):
        return (self.choice(MESH_DIMS), *self.vertical) if self.on_mesh else self.dims

    def table_from(self, source):
        known = [name for name, table in self.tables.items() if table.source == source]
        if known and self.chance(0.65):
            return self.choice(known)
        target = self.choice(MESH_DIMS)
        name = f"{source.name[0]}2{target.name[0]}{len(self.tables)}"
        width, dtype = self.choice([1, 2, 2, 3, 3, 4, 6]), self.choice([INT32, INT32, INT64])
        self.tables |= g.table(name, source, target, width, dtype, self.choice([None, -1]))
        return name

    def across(self, dims):
        """A table from these dimensions, and the dimensions that it leads to."""
        name = self.table_from(dims[0])
        return name, (self.tables[name].target, *dims[1:])

    def sparse_dims(self, dims):
        return (dims[0], g.local(self.table_from(dims[0])), *dims[1:])

    def step(self, dims):
        dim = self.choice([dim for dim in axes_of(dims) if dim not in MESH_DIMS])
        amount = self.choice([-2, -1, -1, -1, 0, 1, 1, 1, 2])
        self.reach[dim] += abs(amount)
        return dim, amount

    def hop(self, dims):
        name, there = self.across(dims)
        return (name, self.rng.randrange(self.tables[name].width)), there

    def field(self, dims, dtype, scope):
        if scope.depth <= 0 or self.chance(0.08):
            return self.leaf(dims, dtype, scope)
        dense, mesh = axes_of(dims) == dims, bool(dims) and dims[0] in MESH_DIMS
        shiftable = any(dim not in MESH_DIMS for dim in axes_of(dims))
        options = {
            self.arithmetic: 5,
            self.branch: 0.7,
            self.member: 0.7,
            self.shared: 2.5 * (dense and dtype != BOOL),
            self.concat_where: 2.5 * bool(dims),
            self.shifted: 3 * shiftable,
            self.stencil: 2 * (dense and shiftable),
            self.lifted: 1 * (dense and shiftable),
            self.guarded: 1 * (dense and shiftable),
            self.as_offset: 0.8 * (dense and shiftable),
            self.broadcast: 0.5 * (dense and bool(dims)),
            self.function: 0.4 * dense,
            self.scan_member: 2 * (dense and K in dims and scope.scans),
            self.reduction: 5 * (dense and mesh and dtype != BOOL),
            self.neighbour: 2 * (dense and mesh),
            self.gather: 8 * (not dense),
        }
        return self.weighted(options)(dims, dtype, scope.inner)

    def leaf(self, dims, dtype, scope):
        type = FieldType(dims, dtype)
        lets = [b for b in scope.lets if b.type == type and (scope.scans or not b.has_scan)]
        if lets and self.chance(0.7):
            bound = self.choice(lets)
            self.scans += bound.has_scan
            return bound.ref
        if len(dims) == 1 and self.chance(0.3):
            return op.index(dims[0]) if dtype == INT32 else g.astype(op.index(dims[0]), dtype)
        known = [bound.ref for bound in self.readable if bound.type == type]
        return self.choice(known) if known and self.chance(0.65) else self.new_field("in", type)

    def new_field(self, stem, type):
        self.readable.append(Bound(self.slot(stem, type).ref, type))
        return self.readable[-1].ref

    def operand(self, dims, dtype, scope):
        """A scalar, or a field that may lack some of the dimensions."""
        if self.chance(0.15):
            return self.scalar(dtype)
        if self.chance(0.2):
            dims = tuple(dim for dim in dims if self.chance(0.5))
        return self.field(dims, dtype, scope if self.chance(0.6) else scope.inner)

    def list_operand(self, dims, dtype, scope):
        if self.chance(0.3):
            return g.const_list(self.operand(axes_of(dims), dtype, scope.inner))
        return self.field(dims if self.chance(0.5) else dims[:2], dtype, scope.inner)

    def arithmetic(self, dims, dtype, scope):
        function, dtypes = self.operation(dtype)
        dense, whole = axes_of(dims) == dims, self.rng.randrange(len(dtypes))
        other = self.operand if dense else self.list_operand
        args = [(self.field if n == whole else other)(dims, t, scope) for n, t in enumerate(dtypes)]
        return (g.pointwise if dense else g.map_sparse)(function, *args)

    def broadcast(self, dims, dtype, scope):
        fewer = tuple(dim for dim in dims if self.chance(0.5))
        return op.broadcast(self.operand(fewer, dtype, scope), dims)

    def shifted(self, dims, dtype, scope):
        return g.shifted(self.field(dims, dtype, scope), *self.step(dims))

    def stencil(self, dims, dtype, scope):
        """Several reads in one stencil, some through more than one shift."""
        dtypes = {"p": dtype, "q": self.dtype()}
        terms = [
            (
                g.deref(
                    name, *(x for _ in range(self.choice([0, 1, 1, 2])) for x in self.step(dims))
                ),
                t,
            )
            for name, t in dtypes.items()
            for _ in range(self.rng.randint(1, 3))
        ]
        fields = [self.field(dims, t, scope) for t in dtypes.values()]
        return g.stencil(g.lambda_(list(dtypes), self.formula(dtype, terms)), *fields)

    def lifted(self, dims, dtype, scope):
        """A lifted stencil of shifted iterators, read here and at another point."""
        reads = [(g.deref("a"), dtype), (g.deref("b", *self.step(dims)), dtype)]
        inner = g.lambda_(["a", "b"], self.formula(dtype, reads))
        lifted = g.call(op.lift(inner), g.shift("p", *self.step(dims)), "q")
        terms = [(g.deref(lifted), dtype), (g.deref(lifted, *self.step(dims)), dtype)]
        fields = [self.field(dims, dtype, scope) for _ in range(2)]
        return g.stencil(g.lambda_(["p", "q"], self.formula(dtype, terms)), *fields)

    def guarded(self, dims, dtype, scope):
        """A read under `where` of a field that ends inside the domain."""
        dim, amount = self.step(dims)
        short = self.slot("short", FieldType(dims, dtype), guarded=True).ref
        start, stop = self.world[dim]
        test, limit = ("less", stop - amount) if amount > 0 else ("greater_equal", start - amount)
        mask = g.pointwise(test, op.index(dim), limit)
        other = self.field(dims, dtype, scope)
        if self.chance(0.5):
            return g.where(mask, g.shifted(short, dim, amount), other)
        return g.stencil(
            lambda m, a, b: op.if_(g.deref(m), g.deref(a, dim, amount), g.deref(b)),
            *(mask, short, other),
        )

    def as_offset(self, dims, dtype, scope):
        amounts = self.field(dims, self.choice([INT32, INT64]), scope.inner)
        if self.chance(0.8):
            amounts = g.fop.fmod(amounts, 2)
        source = self.field(dims, dtype, replace(scope, scans=False))
        return g.as_offset(source, self.step(dims)[0], amounts)

    def region(self, dims, depth=1):
        if depth and self.chance(0.25):
            parts = (self.region(dims, depth - 1) for _ in range(2))
            return g.call(self.choice(["and_", "or_"]), *parts)
        dim = K if K in dims and self.chance(0.5) else self.choice(axes_of(dims))
        start, stop = self.world[dim]
        inside = [self.rng.randint(start, stop) for _ in range(8)]
        point = partial(self.integer, [*inside, start + 1, stop - 1, start - 2, stop + 3])
        if depth and self.chance(0.15):
            bounds = [(point(), point()), (g.MINUS_INFINITY, point()), (point(), g.INFINITY)]
            return {dim: self.choice(bounds)}
        operands = [dim, point()] if self.chance(0.8) else [point(), dim]
        return g.call(self.choice(COMPARISONS), *operands)

    def concat_where(self, dims, dtype, scope):
        other = self.operand if axes_of(dims) == dims else self.field
        branches = [self.field(dims, dtype, scope), other(dims, dtype, scope)]
        self.rng.shuffle(branches)
        return g.concat_where(self.region(dims), *branches)

    def branch(self, dims, dtype, scope):
        return op.if_(self.condition(), *(self.field(dims, dtype, scope) for _ in range(2)))

    def fields(self, dims, dtypes, scope):
        """A tuple of fields."""

        def plain(scope=scope):
            return tuple(self.field(dims, dtype, scope) for dtype in dtypes)

        def pair():
            return plain(scope.inner), plain(scope.inner)

        options = {
            plain: 3,
            lambda: op.if_(self.condition(), *pair()): 1,
            lambda: g.concat_where(self.region(dims), *pair()): bool(dims),
            lambda: self.scan(dims, dtypes, scope): 2
            * (K in dims and scope.scans and axes_of(dims) == dims),
        }
        return self.weighted(options)()

    def member(self, dims, dtype, scope):
        dtypes = [dtype, self.dtype()]
        self.rng.shuffle(dtypes)
        return g.get(self.fields(dims, dtypes, scope), dtypes.index(dtype))

    def function(self, dims, dtype, scope):
        name = self.name("operator")
        function, dtypes = self.operation(dtype)
        params = ["a", "b", "c"][: len(dtypes)]
        self.functions[name] = g.lambda_(params, g.pointwise(function, *params))
        return g.call(name, *(self.field(dims, t, scope) for t in dtypes))

    def producer(self, dims, dtype, scope):
        """A name for a new field, its value, and the scope in which the name is bound."""
        before, name = self.scans, self.name("x")
        if K in dims and scope.scans and self.chance(0.25):
            value = self.scan_member(dims, dtype, scope.inner)
        else:
            value = self.field(dims, dtype, scope)
        if dtype != BOOL and self.chance(0.5):
            value = g.pointwise(self.expensive(dtype), value, self.leaf(dims, dtype, scope))
        bound = Bound(name, FieldType(dims, dtype), self.scans > before)
        return name, value, replace(scope, lets=(*scope.lets, bound))

    def shared(self, dims, dtype, scope):
        """A let whose field is read at several points."""
        table, there = None, dims
        if dims and dims[0] in MESH_DIMS and self.chance(0.6):
            table, there = self.across(dims)
        name, value, scope = self.producer(there, dtype, scope)
        uses = [self.field(dims, dtype, scope)]
        for _ in range(self.rng.randint(1, 4)):
            use = name
            if set(dims) - set(MESH_DIMS) and self.chance(0.7):
                use = g.shifted(use, *self.step(dims))
            uses.append(g.neighbor_sum(g.gather(table, use), self.literal(dtype)) if table else use)
        names = [f"u{n}" for n in range(len(uses))]
        combine = g.lambda_(names, self.formula(dtype, [(n, dtype) for n in names]))
        return g.let(g.pointwise(combine, *uses), **{name: value})

    def scan(self, dims, dtypes, scope):
        """A scan whose carry is a tuple if `dtypes` is a list."""
        is_tuple = isinstance(dtypes, list)
        members = dtypes if is_tuple else [dtypes]
        old = [(g.get("carry", n) if is_tuple else "carry", t) for n, t in enumerate(members)]
        types = {"a": members[0], **({"b": self.dtype()} if self.chance(0.6) else {})}
        reads = [(g.deref(name), dtype) for name, dtype in types.items()]
        new = tuple(
            self.formula(t, [old[n], *reads, self.choice(old)]) for n, t in enumerate(members)
        )
        args = [self.field(dims, members[0], scope)]
        args += [self.operand(dims, dtype, scope) for dtype in list(types.values())[1:]]
        init = tuple(map(self.literal, members))
        self.scans += 1
        step = g.lambda_(["carry", *types], new if is_tuple else new[0])
        return g.scan(step, init if is_tuple else init[0], *args, forward=self.chance(0.55))

    def scan_member(self, dims, dtype, scope):
        if self.chance(0.5):
            return self.scan(dims, dtype, scope)
        return g.get(self.scan(dims, [self.dtype(), dtype], scope), 1)

    def gather(self, dims, dtype, scope):
        name = dims[1].name
        return g.gather(name, self.field((self.tables[name].target, *dims[2:]), dtype, scope))

    def reduction(self, dims, dtype, scope):
        sparse, init = self.sparse_dims(dims), self.literal(dtype)
        values = self.field(sparse, dtype, replace(scope, depth=scope.depth + self.chance(0.7)))
        if self.chance(0.25):
            weights = self.list_operand(sparse, dtype, scope)
            fold = g.expr(lambda total, x, w: op.plus(total, op.multiplies(x, w)))
            return g.reduce_sparse(fold, init, values, weights)
        function = self.choice(["plus", "plus", "plus", "minus", self.extremum(dtype)])
        return g.reduce_sparse(function, init, values)

    def neighbour(self, dims, dtype, scope):
        """One neighbour's value, in each of the ways that GTIR has to say it."""
        if self.chance(0.25):
            sparse = self.sparse_dims(dims)
            n = self.rng.randrange(self.tables[sparse[1].name].width)
            return g.stencil(
                lambda it: op.list_get(n, g.deref(it)), self.field(sparse, dtype, scope)
            )
        moves, there = self.hop(dims)
        if self.chance(0.25):
            more, there = self.hop(there)
            moves += more
        moved = g.shift("it", *moves)
        value = g.deref(moved)
        if self.chance(0.5):
            value = op.if_(op.can_deref(moved), value, self.literal(dtype))
        return g.stencil(g.lambda_(["it"], value), self.field(there, dtype, scope))
