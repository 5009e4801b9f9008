"""The commands that run a program on arrays: run and verify."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import sdfg_backend
from sdfg_backend.cli import options
from sdfg_backend.cli.failures import Failure
from sdfg_backend.cli.sources import read_program


@click.command()
@options.program
@click.option("-i", "--input", type=options.FILE, required=True, help="The arguments, as .npz.")
@click.option("-o", "--output", type=options.FILE, required=True, help="The .npz file to write.")
@options.optimize
@options.exporting
def run(input: Path, output: Path, optimize: bool, **source: Any) -> None:
    """Run a program on the arrays in an .npz file."""
    from sdfg_backend.cli.arrays import read_arguments, write_fields
    from sdfg_backend.runtime.named import outputs

    if output.exists() and output.samefile(input):
        raise Failure(f"{output}: the results would replace the arguments; name another file")
    program = read_program(**source)
    arguments = read_arguments(input, program)
    arguments.call(program, sdfg_backend.compile(program, optimize=optimize))
    write_fields(output, {label: arguments.fields[label] for label in outputs(program)})


@click.command()
@options.program
@click.option("-i", "--input", type=options.FILE, help="The arguments, as .npz.")
@click.option("--seed", type=click.IntRange(min=0), help="Of the random arguments.  [default: 0]")
@click.option("--save-input", type=options.FILE, help="Keep the arguments in this .npz file.")
@options.layout
@options.exporting
def verify(
    input: Path | None, seed: int | None, save_input: Path | None, layout: Any, **source: Any
) -> None:
    """Check optimised against unoptimised code; exit 1 on a finding.

    Without --input, the arguments are random.
    """
    from sdfg_backend.cli.arrays import read_arguments, write_arguments
    from sdfg_backend.runtime.samples import random_arguments
    from sdfg_backend.runtime.verify import verify as check

    if input and (seed is not None or layout):
        raise Failure(
            "--seed and --layout are for random arguments, and cannot be used with --input"
        )
    program = read_program(**source)
    if input:
        arguments = read_arguments(input, program)
    else:
        arguments = random_arguments(program, seed or 0, "F" if layout == "gt4py" else "C")
    verdict = check(program, arguments)
    if save_input:
        write_arguments(save_input, program, arguments)
    click.echo(verdict.text())
    if verdict.findings:
        raise SystemExit(1)
