"""Give an SDFG's temporaries places in memory that its caller owns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import dace
from dace.codegen.common import sym2cpp
from dace.sdfg.state import LoopRegion

from sdfg_backend.ir.walk import postorder
from sdfg_backend.targets.codegen import SHARED_SLOT, THREAD_SLOT


class Scratch(NamedTuple):
    name: str
    slot: int  # arrays that are never in use together share one
    is_per_thread: bool
    bytes: str  # C++ over the SDFG's symbols


def _parts(block: Any) -> list[Any]:
    if isinstance(block, dace.SDFGState):
        return [node.sdfg for node in block.nodes() if isinstance(node, dace.nodes.NestedSDFG)]
    return block.nodes()


def _uses(sdfg: dace.SDFG) -> Iterator[tuple[int, dace.SDFG, str]]:
    """Each use of a temporary, with its time. A state's uses span all that is nested in it."""
    blocks = list(postorder([sdfg], _parts))
    first: dict[Any, int] = {}
    for time, block in enumerate(blocks):
        first[block] = min((first[part] for part in _parts(block)), default=time)
        if isinstance(block, dace.SDFGState):
            for node in block.data_nodes():
                descriptor = node.desc(block.sdfg)
                is_array = isinstance(descriptor, dace.data.Array) and descriptor.transient
                if is_array and descriptor.storage != dace.StorageType.Register:
                    # A sweep holds one state, so what it uses is live in all of its iterations.
                    region = block.parent_graph
                    assert not isinstance(region, LoopRegion) or len(region.nodes()) == 1
                    yield from ((t, block.sdfg, node.data) for t in (first[block], time))


def _is_in_map(sdfg: dace.SDFG) -> bool:
    while sdfg.parent is not None:
        if sdfg.parent.entry_node(sdfg.parent_nsdfg_node):
            return True
        sdfg = sdfg.parent_sdfg
    return False


def place_scratch(sdfg: dace.SDFG) -> list[Scratch]:
    """Mark each temporary with its slot. The SDFG then runs only through our entry point."""
    spans: dict[tuple[dace.SDFG, str], tuple[int, int]] = {}
    for time, owner, name in _uses(sdfg):
        first, last = spans.get((owner, name), (time, time))
        spans[owner, name] = min(first, time), max(last, time)
    slots: list[tuple[bool, int]] = []  # whether each is per thread, and until when it is taken
    result = []
    for (owner, name), (first, last) in sorted(spans.items(), key=lambda item: item[1]):
        is_per_thread, descriptor = _is_in_map(owner), owner.arrays[name]
        free = (
            n for n, (kind, until) in enumerate(slots) if kind == is_per_thread and until < first
        )
        slot = next(free, len(slots))
        slots[slot : slot + 1] = [(is_per_thread, last)]
        descriptor.location = {THREAD_SLOT if is_per_thread else SHARED_SLOT: str(slot)}
        size = f"int64_t({descriptor.dtype.bytes}) * {sym2cpp(descriptor.total_size)}"
        result.append(Scratch(name, slot, is_per_thread, size))
    return result
