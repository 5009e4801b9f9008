"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sdfg_backend.ir.atomic import replacing

FILE = click.Path(dir_okay=False, path_type=Path)

program = click.argument("source", metavar="PROGRAM")
optimize = click.option(
    "--optimize/--no-optimize", default=True, help="Whether to fuse and tune. On by default."
)
layout = click.option(
    "--layout",
    type=click.Choice(["c", "gt4py"]),
    help="The memory layout to compile for. By default, that of the backend's allocator.",
)
printed = click.option("-o", "--output", type=FILE, help="Write to this file instead of printing.")


def target(default: str | None = "cpu", help: str = "The device to compile for.") -> Any:
    choice = click.Choice(["cpu", "cuda"])
    return click.option("--target", type=choice, default=default, show_default=True, help=help)


def exporting(command: Callable[..., None]) -> Callable[..., None]:
    """What a GT4Py program needs to become GTIR."""
    static = click.option(
        "--static",
        metavar="NAME=VALUE",
        multiple=True,
        help="Fix a scalar parameter of a GT4Py program. May be repeated.",
    )
    provider = click.option(
        "--offset-provider",
        metavar="MODULE:NAME",
        help="The dictionary with the neighbour tables of a GT4Py program.",
    )
    return provider(static(command))


def deliver(text: str, output: Path | None) -> None:
    """Print the text, or write it to the file that `printed` names."""
    data = (text.removesuffix("\n") + "\n").encode(errors="surrogateescape")
    if output is None:
        click.echo(data, nl=False)
        return
    if output.suffix == ".sdfgz":
        import gzip

        data = gzip.compress(data, mtime=0)
    with replacing(output) as file:
        file.write(data)
