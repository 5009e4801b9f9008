"""Source programs as JSON. docs/program-format.md describes the format."""

from __future__ import annotations

import os

from sdfg_backend.ir.atomic import replacing
from sdfg_backend.ir.json_format.document import MAX_BYTES, Document
from sdfg_backend.ir.json_format.layout import lay_out
from sdfg_backend.ir.json_format.reader import Reader
from sdfg_backend.ir.json_format.writer import Writer
from sdfg_backend.ir.program import Program

__all__ = ["dumps", "load", "loads", "save"]


def loads(text: str | bytes) -> Program:
    """The program in `text`, with only the source locations that the text states."""
    return Reader(Document(text, "<string>"), locate=False).program()


def load(path: str | os.PathLike[str]) -> Program:
    """The program in a file. What has no source location around it is located in that file."""
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    return Reader(Document(data, os.fspath(path)), locate=True).program()


def dumps(program: Program) -> str:
    """The text of a source program. One beyond the format's limits is refused."""
    text = lay_out(Writer(program).document())
    Document(text, f"<program {program.name}>")
    return text


def save(program: Program, path: str | os.PathLike[str]) -> None:
    """Write a source program. If that fails, the file is as it was."""
    with replacing(path) as file:
        file.write(dumps(program).encode())
