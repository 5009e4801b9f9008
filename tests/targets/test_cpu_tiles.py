"""The CPU's tiles follow the machine, and leave work for many threads."""

import dace
import pytest

import sdfg_backend
from sdfg_backend.targets.layout import LAYOUTS
from sdfg_backend.targets.machine import Machine
from tests.support import gtir as g
from tests.support.stages import difference, running_sum

MESH, PLANE, LEVELS = {g.Cell: (0, 20480)}, {g.I: (0, 384), g.J: (0, 384)}, {g.K: (0, 80)}


def tile_count(value, domain, layout, **machine):
    type = g.field(*domain)
    program = g.program(g.assign("out", value, domain), a=type, out=type)
    sdfg = sdfg_backend.lower(program, "cpu", layout=layout, machine=Machine(**machine))
    maps = (n.map for n, _ in sdfg.all_nodes_recursive() if isinstance(n, dace.nodes.MapEntry))
    (tiles,) = (each for each in maps if each.schedule == dace.ScheduleType.CPU_Multicore)
    assert tiles.collapse == len(tiles.params)
    return tiles.range.num_elements()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("value", "domain"),
    [
        (g.fop.sqrt("a"), MESH),
        (g.fop.sqrt("a"), MESH | LEVELS),
        (running_sum("a"), MESH | LEVELS),
        (difference("a"), PLANE),
        (difference("a"), PLANE | LEVELS),
        (running_sum("a"), PLANE | LEVELS),
    ],
)
def test_a_small_model_has_tiles_for_64_threads(value, domain, layout):
    assert tile_count(value, domain, layout) >= 64


def test_a_smaller_cache_gets_smaller_tiles():
    small, large = (
        tile_count(difference("a"), PLANE | LEVELS, "c", l2_bytes=1 << bits) for bits in (18, 21)
    )
    assert small > 4 * large
