"""Runs the examples of the manual's pages in order, as a reader would."""

import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from sdfg_backend.cli import main
from tests.support import manual


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    manual.write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDFG_BACKEND_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(manual.ROOT))


def sdfg_backend(line):
    program, *args = shlex.split(line)
    assert program == "sdfg-backend"
    result = CliRunner().invoke(main, args, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    return result.output


def test_the_programs_of_the_format_page_give_what_it_says():
    examples = manual.blocks("program-format.md", "python")
    assert len(examples) == len(manual.EXAMPLES) == 2
    for _, code in examples:
        exec(code, {})


def test_the_commands_of_the_command_line_page_work():
    for language, text in manual.blocks("command-line.md"):
        if "model" in text:
            continue
        if language == "python":
            exec(text, {})
        elif language == "console":
            line, _, output = text.removeprefix("$ ").partition("\n")
            assert sdfg_backend(line) == output
        else:
            for line in text.splitlines():
                sdfg_backend(line)
    assert {"libslope.so", "libedge_sum.so", "slope.h", "edge_sum.h"} <= set(os.listdir("lib"))
    assert "sdfg-json" in Path("edge_sum.html").read_text(encoding="utf-8")
    sdfg_backend("sdfg-backend run edge_sum.json -i random.npz -o again.npz")


@pytest.mark.skipif(not importlib.util.find_spec("gt4py"), reason="needs GT4Py")
def test_the_exported_example_runs_and_names_a_missing_table():
    import numpy as np

    (_, code), (_, line) = [b for b in manual.blocks("command-line.md") if "model" in b[1]]
    Path("model.py").write_text(code)
    subprocess.run([sys.executable, "-m", "sdfg_backend", *shlex.split(line)[1:]], check=True)
    e2c = np.array([[0, 1], [2, 1]], np.int32)
    np.savez("in.npz", p=[1.0, 4.0, 9.0], out=np.zeros(2), E2C=e2c)
    sdfg_backend("sdfg-backend run gradient.json -i in.npz -o out.npz")
    assert np.load("out.npz")["out"].tolist() == [6.0, -10.0]
    bare = [sys.executable, "-m", "sdfg_backend", "export", "model:gradient"]
    failed = subprocess.run(bare, capture_output=True, text=True)
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "'E2C' is missing" in failed.stderr


def test_the_page_names_every_option():
    page = manual.page("command-line.md")
    for name, command in main.commands.items():
        assert f"\n## {name}\n" in page
        for param in command.params:
            flags = param.secondary_opts or param.opts
            assert param.param_type_name == "argument" or any(flag in page for flag in flags)
