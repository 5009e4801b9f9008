"""How large a CPU tile is: it fits the cache, has long rows, and leaves work for many threads."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import prod
from typing import Any

from sdfg_backend.targets.groups import Group
from sdfg_backend.targets.machine import Machine

_MANY_THREADS = 64
_ENOUGH_TILES, _FEWEST_POINTS = 2 * _MANY_THREADS, 256
# Sizes that are known only at the call are taken to be those of a small model.
_USUAL_LEVELS, _USUAL_CELLS, _USUAL_WIDTH = 80, 2**15, 384
_ROW_POINTS = 512  # a page of doubles, within which hardware prefetchers work


def _even(extent: int, limit: int, multiple: int = 1) -> int:
    """A size of about `limit` at most that cuts `extent` into equal parts."""
    parts = -(-extent // limit)
    return -(-extent // (parts * multiple)) * multiple


def _lengths(ranges: Mapping[str, tuple[Any, Any]], horizontal: Collection[str]) -> dict[str, int]:
    across = _USUAL_CELLS if sum(counter in horizontal for counter in ranges) == 1 else _USUAL_WIDTH
    lengths = {counter: across if counter in horizontal else _USUAL_LEVELS for counter in ranges}
    for counter, (start, stop) in ranges.items():
        if start.is_Integer and stop.is_Integer:
            lengths[counter] = max(1, int(stop - start))
    return lengths


def tile_sizes(
    group: Group,
    ranges: Mapping[str, tuple[Any, Any]],
    horizontal: Collection[str],
    arrays: Mapping[str, Any],
    machine: Machine,
) -> dict[str, int]:
    """The size along each tiled counter. `ranges` has all counters, the contiguous one last."""
    lengths, contiguous = _lengths(ranges, horizontal), list(ranges)[-1]
    elements = [e for loop in group.loops for e in (*loop.reads(), *loop.writes())]
    full_size = {e.array for e in elements if len(e.subscripts) >= len(ranges)}
    point_bytes = max(8, sum(arrays[name].dtype.bytes for name in full_size))
    in_cache = machine.l2_bytes // 2 // point_bytes
    points = min(in_cache, max(_FEWEST_POINTS, prod(lengths.values()) // _ENOUGH_TILES))
    points = max(1, points // prod(lengths[c] for c in ranges if c not in group.tiled))

    sizes = {counter: 1 for counter in ranges if counter in group.tiled}
    inner, lanes = list(sizes)[-1], machine.vector_bytes // 4
    # A tile is widened where that lets it reuse data: along shifts, and along levels for tables.
    shifted = {s.counter for e in elements for s in e.subscripts if s and s.offset}
    has_tables = any(None in element.subscripts for element in elements)
    widened = [c for c in sizes if c in shifted or (has_tables and c not in horizontal)]
    if inner == contiguous:
        is_mesh = sum(counter in horizontal for counter in ranges) == 1
        row = points if len(ranges) == 1 else _ROW_POINTS * (4 if is_mesh else 1)
        if len(sizes) < len(ranges):
            # Each level is a stream of its own, so a long row is worth more than fitting the cache.
            row = min(row, max(16 * lanes, points, is_mesh * lengths[inner] // _MANY_THREADS))
        sizes[inner] = _even(lengths[inner], row, lanes)
        widened = [counter for counter in widened if counter != inner] or list(sizes)[-2:-1]
    elif inner not in widened:
        widened.append(inner)
    share = int((points / prod(sizes.values())) ** (1 / max(1, len(widened))))
    for counter in widened:
        halo = max(each[counter][1] - each[counter][0] for each in group.halos)
        sizes[counter] = _even(lengths[counter], max(1, share, 3 * halo))
    if inner != contiguous and any(loop.sweep for loop in group.loops):
        # Each column is a stream of its own, but a few vectors of them hide a carry's latency.
        sizes[inner] = lanes * min(4, max(2, sizes[inner] // lanes))
    return sizes
