"""Diffuses a field over a ring that the MPI ranks share out. Rank 0 prints what happened."""

import hashlib
import json

import numpy as np
from mpi4py import MPI

import sdfg_backend
from tests.support import gtir as g
from tests.support.builds import counted_builds

POINTS, LEVELS, STEPS = 1001, 23, 8

around = g.fop.plus(g.shifted("a", g.I, -1), g.shifted("a", g.I, 1))
PROGRAM = g.program(
    g.assign(
        "a",
        g.fop.sin(g.fop.plus("a", g.fop.multiplies(around, 0.1))),
        {g.I: ("first", "stop"), g.K: (0, LEVELS)},
    ),
    a=g.field(g.I, g.K),
    first=g.INT32,
    stop=g.INT32,
)


def diffused(step, world, initial):
    rank, size = world.rank, world.size
    first, stop = (POINTS * n // size for n in (rank, rank + 1))
    mine = np.pad(initial[first:stop], ((1, 1), (0, 0)), constant_values=np.nan)
    field = sdfg_backend.Field(mine, start=(first - 1, 0))
    left, right = (rank - 1) % size, (rank + 1) % size
    for _ in range(STEPS):
        world.Sendrecv(mine[1], left, recvbuf=mine[-1], source=right)
        world.Sendrecv(mine[-2], right, recvbuf=mine[0], source=left)
        step(field, first, stop)
    return np.concatenate(world.allgather(mine[1:-1]))


def main():
    initial = np.random.default_rng(0).random((POINTS, LEVELS))
    MPI.COMM_WORLD.Barrier()
    with counted_builds() as builds:
        step = sdfg_backend.compile(PROGRAM)
    shared, alone = (diffused(step, world, initial) for world in (MPI.COMM_WORLD, MPI.COMM_SELF))
    expected = initial
    for _ in range(STEPS):
        expected = np.sin(expected + (np.roll(expected, 1, 0) + np.roll(expected, -1, 0)) * 0.1)
    report = {
        "ranks": MPI.COMM_WORLD.size,
        "builds": MPI.COMM_WORLD.allreduce(len(builds)),
        "digests": [hashlib.sha256(result).hexdigest() for result in (shared, alone)],
        "error": np.abs(shared - expected).max(),
    }
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(report))


if __name__ == "__main__":
    main()
