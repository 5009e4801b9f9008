"""A program's arguments and results as .npz files."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sdfg_backend.cli.failures import Failure, summary
from sdfg_backend.ir.atomic import replacing
from sdfg_backend.ir.program import Program, suggestion
from sdfg_backend.ir.signature import leaves
from sdfg_backend.ir.types import FieldType
from sdfg_backend.runtime.named import Block, NamedArguments


def _table_keys(program: Program) -> dict[str, str]:
    labels = {leaf.label for leaf in leaves(program)}
    return {name: f"{name}.table" if name in labels else name for name in program.tables}


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise Failure(f"{path}: not a complete .npz file, as numpy.savez writes one")
        place = str(path)
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.namelist():
                    key = member.removesuffix(".npy")
                    place = f"{path}: {key!r}"
                    with archive.open(member) as stream:
                        array = np.lib.format.read_array(stream, allow_pickle=False)
                    arrays[key] = array.astype(array.dtype.newbyteorder("="), copy=False)
        except Exception as error:
            raise Failure(f"{place} cannot be read ({summary(error)})") from None
    return arrays


def _block(path: Path, arrays: Mapping[str, np.ndarray], key: str) -> Block:
    array = arrays[key]
    start = np.atleast_1d(arrays.get(f"{key}.start", np.zeros(array.ndim, int)))
    if start.shape != (array.ndim,) or (start.size and start.dtype.kind not in "iu"):
        wanted = f"one integer for each of the {array.ndim} axes of '{key}'"
        raise Failure(f"{path}: '{key}.start' must hold {wanted}")
    return Block(array, tuple(start.tolist()))


def read_arguments(path: Path, program: Program) -> NamedArguments:
    arrays = _read_arrays(path)
    types = {leaf.label: leaf.type for leaf in leaves(program)}
    tables = _table_keys(program)
    types |= {key: program.tables[name].field for name, key in tables.items()}
    blocks = [key for key, type in types.items() if isinstance(type, FieldType)]
    known = [*types, *(f"{key}.start" for key in blocks)]
    for key in arrays:
        if key not in known:
            hint = suggestion(key, set(known) - set(arrays))
            raise Failure(f"{path}: the program has no argument {key!r}{hint}")
    if missing := [f"'{key}' ({type})" for key, type in types.items() if key not in arrays]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise Failure(f"{path} lacks {', '.join(missing[:3])}{more}")
    scalars = [key for key in types if key not in blocks]
    for key in scalars:
        if arrays[key].size != 1:
            raise Failure(f"{path}: '{key}' must be a scalar, not of shape {arrays[key].shape}")
    return NamedArguments(
        fields={key: _block(path, arrays, key) for key in blocks if key not in tables.values()},
        scalars={key: arrays[key].item() for key in scalars},
        tables={name: _block(path, arrays, key) for name, key in tables.items()},
    )


def write_fields(path: Path, fields: Mapping[str, Block]) -> None:
    arrays = {key: block.array for key, block in fields.items()}
    arrays |= {f"{key}.start": np.array(b.start) for key, b in fields.items() if any(b.start)}
    # numpy.savez takes names as keywords, and so cannot store a field called `file`.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)


def write_arguments(path: Path, program: Program, arguments: NamedArguments) -> None:
    tables = {key: arguments.tables[name] for name, key in _table_keys(program).items()}
    scalars = {key: Block(np.array(value), ()) for key, value in arguments.scalars.items()}
    write_fields(path, arguments.fields | tables | scalars)
