"""Which loops may run together, tile by tile."""

import pytest

from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.loops import Loop, Sweep
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.targets.groups import Grouper


def at(array, i=0, k=0):
    return Element(array, (None if i is None else Subscript("i", i), Subscript("k", k)))


def loop(target, *reads, counters="ik"):
    inputs = {f"in{n}": element for n, element in enumerate(reads)}
    tasklet = Tasklet("", inputs, {"out0": at(target)}, frozenset(counters))
    return Loop(dict.fromkeys(counters, (0, 10)), [tasklet])


def grouper(loops):
    return Grouper(loops, temporaries={"t", "u"}, max_halo=4)


def sizes(*loops):
    groups = grouper(loops).split(loops, horizontal={"i", "j"})
    assert [each for group in groups for each in group.loops] == list(loops)
    return [len(group.loops) for group in groups]


CHAIN = [
    loop("t", at("a")),
    loop("u", at("t", -1), at("t", 1)),
    loop("out", at("u"), at("u", 2, k=3), at("b", k=1)),
]


def test_producers_reach_as_far_beyond_the_tile_as_their_readers_need():
    (group,) = grouper(CHAIN).split(CHAIN, {"i"})
    assert group.halos == [{"i": (-1, 3)}, {"i": (0, 2)}, {"i": (0, 0)}]
    assert group.local == {"t": {"i": (-1, 3)}, "u": {"i": (0, 2)}}


def test_only_an_input_that_is_read_beyond_the_tile_is_a_hazard():
    group = grouper(CHAIN).group(CHAIN, ("i",))
    assert group.hazards({"a", "b", "out"}) == {("a", "out")}


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        ([at("t", -2), at("t", 2)], [2]),
        ([at("t", -2), at("t", 3)], [1, 1]),
        ([at("t", None)], [1, 1]),
    ],
    ids=["widest halo", "too wide", "gather"],
)
def test_a_temporary_stays_in_a_tile_only_if_its_reader_is_near(reads, expected):
    assert sizes(loop("t", at("a")), loop("out", *reads)) == expected


@pytest.mark.parametrize(("read", "expected"), [(at("b", k=1), [2]), (at("b", 1), [1, 1])])
def test_an_output_is_never_read_from_another_tile(read, expected):
    assert sizes(loop("b", at("a")), loop("out", read)) == expected


def test_an_argument_is_not_overwritten_while_another_tile_reads_it():
    assert sizes(loop("t", at("out", 1)), loop("out", at("t"))) == [1, 1]


def test_a_temporary_with_a_reader_elsewhere_is_kept_whole():
    loops = [loop("t", at("a")), loop("b", at("t")), loop("out", at("t", None))]
    assert grouper(loops[:2]).group(loops[:2], ("i",)).local.keys() == {"t"}
    assert grouper(loops).group(loops[:2], ("i",)).local == {}


def test_loops_over_different_dimensions_stay_apart():
    assert sizes(loop("b", at("a"), counters="ijk"), loop("out", at("a"))) == [1, 1]


def test_tiles_never_cut_a_scan():
    loops = [loop("out", at("a"))._replace(sweep=Sweep("k", True, None))]
    assert grouper(loops).group(loops, ("i",)).tiled == ("i",)
    assert grouper(loops).group(loops, ("i", "k")) is None
