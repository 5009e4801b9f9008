"""Lets a program write a whole sparse field, for which GT4Py would refuse to make a domain."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from gt4py.next import common
from gt4py.next.ffront import program_ast as past
from gt4py.next.type_system import type_specifications as ts


def _changed(node: Any, **fields: Any) -> Any:
    vars(node := copy.copy(node)).update(fields)
    return node


def _dense(type: Any) -> Any:
    if isinstance(type, ts.FieldType):
        return _changed(type, dims=[d for d in type.dims if d.kind != common.DimensionKind.LOCAL])
    return _changed(type, types=list(map(_dense, type.types)))


def _with_dense_output(call: Any) -> Any:
    out = call.kwargs["out"]
    # Slices and explicit domains count the dimensions by position, the local one included.
    if "domain" in call.kwargs or out.pre_walk_values().if_isinstance(past.Slice).to_list():
        return call
    if (type := _dense(out.type)) == out.type:
        return call
    return _changed(call, kwargs=call.kwargs | {"out": _changed(out, type=type)})


def with_sparse_outputs(definition: Any) -> Any:
    """GT4Py reads the type of an `out` only to make its domain, so that type is made dense."""
    node = definition.data.past_node
    body = list(map(_with_dense_output, node.body))
    if all(new is old for new, old in zip(body, node.body, strict=True)):
        return definition
    data = dataclasses.replace(definition.data, past_node=_changed(node, body=body))
    return dataclasses.replace(definition, data=data)
