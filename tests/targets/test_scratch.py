"""Which temporaries share memory."""

import dace

from sdfg_backend.targets.codegen import SHARED_SLOT, THREAD_SLOT
from sdfg_backend.targets.scratch import place_scratch


def using(*states, name="test"):
    """An SDFG whose states, in order, use the temporaries that each letter names."""
    sdfg = dace.SDFG(name)
    for array in sorted(set("".join(states))):
        sdfg.add_transient(array, [dace.symbol("size", dace.int64)], dace.float32)
    state = None
    for arrays in states:
        state = sdfg.add_state_after(state) if state else sdfg.add_state()
        for array in arrays:
            state.add_access(array)
    return sdfg


def nest(state, inner, in_map):
    node = dace.nodes.NestedSDFG(inner.name, inner, {}, {}, {})
    state.add_node(node)
    if in_map:
        entry, exit = state.add_map("tiles", {"i": "0:4"})
        state.add_nedge(entry, node, dace.Memlet())
        state.add_nedge(node, exit, dace.Memlet())


def slots(sdfg):
    return {scratch.name: scratch.slot for scratch in place_scratch(sdfg)}


def test_a_chain_of_temporaries_takes_turns_in_two_slots():
    assert slots(using("a", "ab", "bc", "cd", "d")) == {"a": 0, "b": 1, "c": 0, "d": 1}


def test_a_temporary_keeps_its_slot_between_its_uses():
    assert slots(using("a", "b", "c", "a")) == {"a": 0, "b": 1, "c": 1}


def test_what_a_state_uses_is_live_throughout_the_sdfg_nested_in_it():
    sdfg = using("a")
    nest(sdfg.start_block, using("b", "c", name="inner"), in_map=False)
    found = slots(sdfg)
    assert found["b"] == found["c"] != found["a"]


def test_a_temporary_in_a_map_gets_a_slot_for_each_thread():
    sdfg, tile = using("a", ""), using("b", name="tile")
    nest(sdfg.nodes()[1], tile, in_map=True)
    assert [s[:3] for s in place_scratch(sdfg)] == [("a", 0, False), ("b", 1, True)]
    assert sdfg.arrays["a"].location == {SHARED_SLOT: "0"}
    assert tile.arrays["b"].location == {THREAD_SLOT: "1"}


def test_registers_and_arguments_take_no_scratch():
    sdfg = using("abc")
    sdfg.arrays["a"].storage = dace.StorageType.Register
    sdfg.arrays["b"].transient = False
    assert [(s.name, s.bytes) for s in place_scratch(sdfg)] == [("c", "int64_t(4) * size")]
