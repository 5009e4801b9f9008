"""The commands about built libraries: build and cache."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sdfg_backend.cli import options
from sdfg_backend.cli.failures import Failure, reporting
from sdfg_backend.cli.sources import read_program
from sdfg_backend.ir.atomic import write_files
from sdfg_backend.ir.flat import FlatProgram


def _built_files(source: str, flat: FlatProgram, chosen: Any) -> dict[str, bytes]:
    from sdfg_backend.runtime.build import products

    with reporting(f"cannot build {source}: "):
        return products(flat, chosen)


def _build_all(programs: dict[str, FlatProgram], chosen: Any, jobs: int) -> list[dict[str, bytes]]:
    import multiprocessing
    from concurrent import futures

    from tqdm import tqdm

    # Lowering holds the interpreter's lock, so only processes run it in parallel.
    jobs = min(jobs, len(programs))
    spawn = multiprocessing.get_context("spawn")
    pool = futures.ProcessPoolExecutor(jobs, spawn) if jobs > 1 else futures.ThreadPoolExecutor(1)
    try:
        builds = [pool.submit(_built_files, *program, chosen) for program in programs.items()]
        with tqdm(total=len(builds), unit="program", leave=False, disable=None) as bar:
            for done in futures.as_completed(builds):
                done.result()
                bar.update()
    except futures.BrokenExecutor:
        raise Failure("a build was killed; if memory ran out, try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return [done.result() for done in builds]


@click.command()
@click.argument("sources", metavar="PROGRAM...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the libraries and their C headers.",
)
@options.target()
@click.option("--arch", help="The GPU's architecture, such as sm_90.")
@click.option("--fma/--no-fma", default=True, help="Fused multiply-add on the GPU. On by default.")
@options.optimize
@options.layout
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    help="How many programs to build at once. By default, one for each core.",
)
@options.exporting
def build(
    sources: Sequence[str],
    output: Path,
    jobs: int | None,
    offset_provider: str | None,
    static: Sequence[str],
    **choices: Any,
) -> None:
    """Build shared libraries that need no Python."""
    from sdfg_backend.runtime.options import Options

    if choices["arch"] and choices["target"] == "cpu":
        raise Failure("--arch is for --target cuda; for another CPU, set CXXFLAGS=-march=...")
    try:
        chosen = Options(**choices)
    except ValueError as error:
        raise Failure(str(error)) from None
    programs = {s: FlatProgram(read_program(s, offset_provider, static)) for s in sources}
    results = _build_all(programs, chosen, jobs or os.cpu_count() or 1)
    files: dict[str, tuple[str, bytes]] = {}
    for source, built in zip(programs, results, strict=True):
        for name, content in built.items():
            other, theirs = files.setdefault(name, (source, content))
            if theirs != content:
                raise Failure(f"{other} and {source} would both be written to {name}")
    for path in write_files({name: content for name, (_, content) in files.items()}, output):
        click.echo(path)


@click.command()
@click.option("--clear", is_flag=True, help="Remove every build.")
def cache(clear: bool) -> None:
    """Show or clear the cache of built programs."""
    from sdfg_backend.runtime import cache as store

    if clear:
        click.echo(f"removed: {store.clear()}")
    entries = store.entries()
    size = sum(entry.size for entry in entries) / 2**20
    click.echo(f"folder: {store.root()}\nbuilds: {len(entries)}")
    click.echo(f"size: {size:.1f} MB of {store.limit() >> 20} MB")
