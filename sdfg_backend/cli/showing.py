"""The commands that show a program at some stage: export, lower, explain, view and diff."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

import sdfg_backend
from sdfg_backend.cli import options
from sdfg_backend.cli.failures import Failure, summary
from sdfg_backend.cli.sources import read_program
from sdfg_backend.ir.json_format import dumps
from sdfg_backend.ir.program import Program

_schedule = options.target(None, "Schedule for this device. By default the SDFG is unscheduled.")


@click.command()
@options.program
@options.printed
@options.exporting
def export(output: Path | None, **source: Any) -> None:
    """Write a GT4Py program as JSON."""
    options.deliver(dumps(read_program(**source)), output)


def _stage(program: Program, emit: str, target: Any, optimize: bool, layout: Any) -> str:
    if emit == "sdfg":
        from dace import serialize

        sdfg = sdfg_backend.lower(program, target=target, optimize=optimize, layout=layout)
        return serialize.dumps(sdfg.to_json(), readable=True)
    from sdfg_backend.runtime.options import Options

    chosen = Options(target=target or "cpu", optimize=optimize, layout=layout)
    if emit == "code":
        from sdfg_backend.runtime.build import source_files

        files = source_files(program, chosen)
        return "\n".join(f"// {name}\n{code}" for name, code in files.items())
    from sdfg_backend import passes
    from sdfg_backend.ir.printer import format_program

    if emit not in passes.PASS_NAMES:
        stages = ", ".join([*passes.PASS_NAMES, "sdfg", "code"])
        raise Failure(f"--emit takes one of {stages}; not {emit!r}")
    from sdfg_backend.runtime.pipeline import after_passes

    return format_program(after_passes(program, chosen, emit))


@click.command()
@options.program
@options.printed
@click.option(
    "--emit",
    metavar="STAGE",
    default="sdfg",
    show_default=True,
    help="A pass's name for the GTIR after it, sdfg, or code for the C++ or CUDA.",
)
@_schedule
@options.optimize
@options.layout
@options.exporting
def lower(
    output: Path | None, emit: str, target: Any, optimize: bool, layout: Any, **source: Any
) -> None:
    """Lower a program to an SDFG, or show another stage."""
    options.deliver(_stage(read_program(**source), emit, target, optimize, layout), output)


@click.command()
@options.program
@options.printed
@click.option("--json", "as_json", is_flag=True, help="JSON for tools, instead of text.")
@options.target()
@options.layout
@options.exporting
def explain(output: Path | None, as_json: bool, target: Any, layout: Any, **source: Any) -> None:
    """Say what the compiler made of a program, and why."""
    report = sdfg_backend.explain(read_program(**source), target=target, layout=layout)
    options.deliver(json.dumps(report.as_json(), indent=2) if as_json else report.text(), output)


@click.command()
@options.program
@click.option("-o", "--output", type=options.FILE, required=True, help="The HTML file to write.")
@_schedule
@options.optimize
@options.layout
@options.exporting
def view(output: Path, target: Any, optimize: bool, layout: Any, **source: Any) -> None:
    """Draw a program's SDFG on a self-contained HTML page."""
    program = read_program(**source)
    from sdfg_backend.cli.viewer import page

    sdfg = sdfg_backend.lower(program, target=target, optimize=optimize, layout=layout)
    options.deliver(page(sdfg), output)


def _read_sdfg(path: Path) -> Any:
    path.stat()
    import dace

    try:
        # By default DaCe only warns of a part that it cannot read, and leaves it out.
        with dace.config.set_temporary("testing", "deserialize_exception", value=True):
            return dace.SDFG.from_file(str(path))
    except Exception as error:
        raise Failure(f"{path}: not an SDFG that DaCe can read ({summary(error)})") from None


@click.command()
@click.argument("first", type=options.FILE)
@click.argument("second", type=options.FILE)
def diff(first: Path, second: Path) -> None:
    """Compare two SDFG files by structure; exit 1 if they differ."""
    sdfgs = _read_sdfg(first), _read_sdfg(second)
    from sdfg_backend.cli.compare import differences

    if lines := differences(*sdfgs):
        click.echo("\n".join(lines))
        raise SystemExit(1)
