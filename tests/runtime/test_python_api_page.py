"""The examples of docs/python-api.md, in Python, C and Fortran."""

import shutil
import subprocess
from contextlib import chdir

import pytest

from tests.support import manual

PAGE = "python-api.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the Python examples have run, and left a library."""
    folder = tmp_path_factory.mktemp("page")
    manual.write_examples(folder)
    with chdir(folder):
        exec("".join(code for _, code in manual.blocks(PAGE, "python")), {})
    return folder


@pytest.mark.parametrize(
    ("language", "compiler", "file"), [("c", "cc", "main.c"), ("fortran", "gfortran", "main.f90")]
)
def test_a_program_without_python_calls_the_library(folder, language, compiler, file):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    ((_, source),) = manual.blocks(PAGE, language)
    (folder / file).write_text(source)
    (session,) = [text for _, text in manual.blocks(PAGE, "console") if file in text]
    command, _, output = session.removeprefix("$ ").partition("\n")
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, output), done.stderr
    needed = subprocess.check_output(["ldd", "lib/libslope.so"], cwd=folder, text=True)
    assert "libgomp" in needed and "libpython" not in needed
