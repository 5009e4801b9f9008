"""The command line. Commands import what they need as they run, so that it starts at once."""

import click

from sdfg_backend import __version__
from sdfg_backend.cli.building import build, cache
from sdfg_backend.cli.failures import ReportingGroup
from sdfg_backend.cli.running import run, verify
from sdfg_backend.cli.showing import diff, explain, export, lower, view


@click.group(
    cls=ReportingGroup,
    commands=[build, cache, diff, explain, export, lower, run, verify, view],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="sdfg-backend")
def main() -> None:
    """Compile GT4Py programs through DaCe SDFGs, for CPUs and NVIDIA GPUs.

    A PROGRAM is a JSON file, or module:name for a GT4Py program in a Python module.
    """
