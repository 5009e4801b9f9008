"""Random chains of scans, vertical shifts and regions, which a GPU thread runs in a few walks."""

import numpy as np

from tests.support import gtir as g
from tests.support.oracle import Arguments, located

_MARGIN = 24  # levels beyond the outputs', more than any chain of shifts reaches


def program(seed):
    rng = np.random.default_rng(seed)
    names, values = ["a", "b"], {}

    def recent():
        name = names[-1 - min(len(names) - 1, rng.geometric(0.6) - 1)]
        return g.shifted(name, g.K, int(rng.choice([-2, -1, 1, 1]))) if rng.random() < 0.5 else name

    def scan():
        def step(total, x, k):
            level = g.op.cast_(g.deref(k), g.FLOAT64)
            return g.op.plus(g.op.multiplies(total, 0.5), g.op.plus(g.deref(x), level))

        return g.scan(step, 1.0, recent(), g.op.index(g.K), forward=bool(rng.integers(2)))

    def regions():
        dim = g.Cell if rng.random() < 0.2 else g.K
        cut = "cut" if rng.random() < 0.5 else int(rng.integers(8))
        return g.concat_where(g.op.less(dim, cut), recent(), g.fop.minus(recent(), "surface"))

    def difference():
        return g.fop.minus(recent(), g.fop.multiplies(recent(), 0.75))

    kinds = [regions, difference, *[scan] * (seed % 2)]
    for n in range(6):
        values[f"v{n}"] = kinds[rng.integers(len(kinds))]()
        names.append(f"v{n}")
    body = g.expr((names[-1], g.fop.plus(recent(), names[rng.integers(len(names))])))
    for name, value in reversed(values.items()):
        body = g.let(body, **{name: value})
    column = g.field(g.Cell, g.K)
    return g.program(
        g.assign(("x", "a" if seed % 3 == 0 else "y"), body, {g.Cell: (1, 5), g.K: (0, "levels")}),
        column=g.K,
        **dict.fromkeys("abxy", column),
        surface=g.field(g.Cell),
        levels=g.INT32,
        cut=g.INT32,
    )


def arguments(seed):
    """With an odd seed, one buffer is both an input and an output."""
    rng, result = np.random.default_rng(seed), Arguments()
    for name in "abxy":
        data = rng.uniform(-1, 1, (6, 19 + 2 * _MARGIN))
        result.values[name] = located(result.place(name, data, "fortran", rng), (0, -_MARGIN))
    if seed % 2:
        result.values["x"] = result.values["b"]
    result.values["surface"] = rng.uniform(-1, 1, 6)
    result.values |= {"levels": int(rng.choice([1, 5, 19])), "cut": int(rng.integers(-1, 8))}
    return result
