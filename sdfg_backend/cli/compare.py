"""Compares two SDFGs by structure."""

import re
from collections.abc import Container, Iterator
from itertools import zip_longest

import dace

from sdfg_backend.cli.structure.alignment import alignments
from sdfg_backend.cli.structure.isomorphism import isomorphic
from sdfg_backend.cli.structure.model import Element, Property, substitute
from sdfg_backend.cli.structure.reader import read

# A name that is neither called nor part of a number, and so may only have been renamed.
_NAME = re.compile(r"\b[A-Za-z_]\w*\b(?!\()")


def differences(a: dace.SDFG, b: dace.SDFG) -> list[str]:
    """One line for each thing that differs between two valid SDFGs, or none if they are the same.

    Names, the order in which things were added, the spelling of a symbolic expression, and the
    comments and spacing of a tasklet do not count. The order of a tasklet's statements does.
    """
    first, second = read(a), read(b)
    if isomorphic(first, second):
        return []
    return min((_report(first, second, pairs) for pairs in alignments(first, second)), key=len)


def _report(
    first: list[Element], second: list[Element], partners: dict[Element, Element]
) -> list[str]:
    return [
        *(line for element in first if element in partners for line in _changes(element, partners)),
        *_unpaired(first, partners, "first"),
        *_unpaired(second, set(partners.values()), "second"),
    ]


def _changes(element: Element, partners: dict[Element, Element]) -> Iterator[str]:
    ours, theirs = element.properties, partners[element].properties
    for label in ours | theirs:
        old, new = ours.get(label), theirs.get(label)
        if not (old and new and substitute(old.value, lambda e: partners.get(e, e)) == new.value):
            yield f"{_located(element)}: {label} {_contrast(old, new)}"


def _contrast(old: Property | None, new: Property | None) -> str:
    texts = [held.text.strip() if held else "not set" for held in (old, new)]
    if texts[0] == texts[1]:
        return f"reads the same in both, but refers to something else: {' '.join(texts[0].split())}"
    if old and new and old.text.count("\n") + new.text.count("\n"):
        texts = _first_changed_lines(old, new)
    return f"is {texts[0]} in the first, but {texts[1]} in the second"


def _first_changed_lines(old: Property, new: Property) -> list[str]:
    """Of two tasklet bodies, the line to look at: one that differs in more than names if any."""
    sides = ([line.strip() for line in held.text.strip().splitlines()] for held in (old, new))
    changed = [pair for pair in zip_longest(*sides, fillvalue="") if pair[0] != pair[1]]
    telling = (pair for pair in changed if _NAME.sub("", pair[0]) != _NAME.sub("", pair[1]))
    return [f"`{line}`" for line in next(telling, changed[0] if changed else ("", ""))]


def _unpaired(elements: list[Element], paired: Container[Element], side: str) -> Iterator[str]:
    for element in elements:
        # The contents of something that is itself missing go without saying.
        if element not in paired and element.owner in paired:
            yield f"{_located(element)}: only in the {side}"


def _located(element: Element) -> str:
    places = []
    owner = element.owner
    while owner:
        places.append(owner.name)
        owner = owner.owner
    return f"{element} in {'/'.join(reversed(places))}" if places else str(element)
