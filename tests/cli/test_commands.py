import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import sdfg_backend
from sdfg_backend.cli import main
from sdfg_backend.ir.json_format import save
from sdfg_backend.passes import PASS_NAMES
from tests.support import gtir as g
from tests.support import manual

SLOPE_ARGUMENTS = {"a": [0.0, 1.0, 4.0, 9.0], "out": np.zeros(3), "dx": 0.5, "n": 3}
RUN = "run slope.json -i in.npz -o result"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cache):
    manual.write_examples(tmp_path)
    np.savez(tmp_path / "in.npz", **SLOPE_ARGUMENTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("SDFG_BACKEND_CACHE_DIR", str(cache))
    monkeypatch.setenv("PYTHONPATH", str(manual.ROOT))


def command(line, status=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def refusal(line):
    """The message of a command that must fail and leave the folder as it was."""
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    entries = set(Path().rglob("*"))
    (message,) = command(line, 2).splitlines()
    assert set(Path().rglob("*")) == entries
    assert {path: path.read_bytes() for path in before} == before
    return message.removeprefix("Error: ")


def edited(old, new, name="edited.json"):
    Path(name).write_text(manual.EXAMPLES["slope"].replace(old, new))


def packages_imported_by(line):
    python = [sys.executable, "-X", "importtime", "-m", "sdfg_backend", *line.split()]
    report = subprocess.run(python, capture_output=True, text=True, check=True).stderr
    return {row.rpartition("|")[2].strip().partition(".")[0] for row in report.splitlines()}


def test_help_and_a_warm_run_import_no_compiler():
    command(RUN)
    for line in ("--help", RUN):
        assert packages_imported_by(line) & {"click", "dace", "gt4py", "sympy"} == {"click"}


def test_run_takes_tuples_origins_and_tables_by_name():
    value = g.fop.multiplies(g.shifted(g.get("file", 0), "E2C", 1), g.get("file", 1, 0))
    statement = g.assign("E2C", value, {g.Edge: (5, 7)})
    types = {"file": (g.field(g.Cell), (g.FLOAT64,)), "E2C": g.field(g.Edge)}
    save(g.program(statement, tables=g.table("E2C", g.Edge, g.Cell, 2), **types), "p.json")
    arrays = {
        "file[0]": np.array([1, 2, 3], ">f8"),
        "file[0].start": 10,
        "file[1][0]": 10.0,
        "E2C": np.full(4, -1.0),
        "E2C.start": [4],
        "E2C.table": np.array([[10, 12], [10, 11]], np.int32),
        "E2C.table.start": [5, 0],
    }
    np.savez_compressed("p.npz", **arrays)
    assert command("run p.json -i p.npz -o result") == ""
    results = {key: array.tolist() for key, array in np.load("result").items()}
    assert results == {"E2C": [-1, 30, 20, -1], "E2C.start": [4]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dx": None}, "in.npz lacks 'dx' (float64)"),
        ({"a.strat": [1]}, "no argument 'a.strat'; did you mean 'a.start'?"),
        ({"a.start": [1, 2]}, "'a.start' must hold one integer for each of the 1 axes"),
        ({"a.start": [0.5]}, "'a.start' must hold one integer"),
        ({"n": [1, 2]}, "'n' must be a scalar"),
        ({"n": 2.5}, "'n'"),
        ({"n": 2**40}, "'n'"),
        ({"dx": "0.5"}, "'dx'"),
        ({"a": np.zeros(4, np.float32)}, "float32"),
        ({"a": np.zeros(3)}, "'a'"),
        ({"a": np.array([print], object)}, "in.npz: 'a' cannot be read"),
    ],
)
def test_run_refuses_bad_arguments_and_keeps_the_old_result(changes, message):
    np.savez("in.npz", **{k: v for k, v in (SLOPE_ARGUMENTS | changes).items() if v is not None})
    Path("result").write_text("old")
    assert message in refusal(RUN)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lower absent.json", "absent.json: No such file or directory"),
        ("lower .", "Is a directory"),
        ("lower in.npz", "this is not UTF-8 text"),
        ("lower slope.json -o absent/a.sdfg", "absent/a.sdfg: No such file or directory"),
        ("lower slope.json --emit fusion", "fuse, sdfg, code; not 'fusion'"),
        ("lower slope.json --static n=3", "--static need a module:program"),
        ("export absent:program", "No module named 'absent'"),
        ("export models/a.py:program", "as package.module:program"),
        ("export json:absent", "has no attribute 'absent'"),
        ("export json:dumps", "must be a GT4Py program, not function"),
        ("export json:dumps --offset-provider json:loads", "must be a dictionary"),
        ("export json:dumps --static n", "--static n: expected a name and a value"),
        ("export json:dumps --static n=1 --static n=2", "'n' twice"),
        ("run slope.json -i slope.json -o result", "slope.json: not a complete .npz file"),
        ("run slope.json -i in.npz -o ./in.npz", "would replace the arguments"),
        ("verify slope.json -i in.npz --seed 1", "cannot be used with --input"),
        ("diff slope.json slope.json", "slope.json: not an SDFG"),
        ("diff absent.sdfg slope.json", "absent.sdfg: No such file or directory"),
        ("build slope.json -o lib --arch sm_90", "--arch is for --target cuda"),
        ("build slope.json -o lib --target cuda --arch 'sm_90;ls'", "sm_90;ls"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(line, message):
    assert message in refusal(line)


@pytest.mark.parametrize("name", ["lower", "explain", "view", "build", "run -i in.npz"])
def test_a_type_error_points_into_the_json_file(name):
    edited('["deref", "step"]', '{"float32": 2}')
    message = refusal(f"{name} edited.json -o result")
    assert "edited.json:19: 'divides' needs operands of one type" in message


def test_a_module_that_fails_to_import_is_reported_in_one_line():
    Path("failing_model.py").write_text("raise KeyError('grid')")
    assert refusal("export failing_model:p") == "cannot import failing_model:p: KeyError: 'grid'"


@pytest.mark.parametrize("stage", PASS_NAMES)
def test_lower_prints_the_gtir_after_each_pass(stage):
    text = command(f"lower slope.json --emit {stage}")
    assert text.startswith("program slope\n")
    assert ("param a: " in text) == (stage == "source")
    assert f"`{stage}`" in manual.page("command-line.md")


def test_lower_prints_the_fusion_of_the_chosen_target():
    root = g.fop.sqrt(g.fop.sqrt("a"))
    value = g.fop.minus(g.shifted(root, g.I, 1), root)
    line = g.field(g.I)
    save(g.program(g.assign("out", value, {g.I: (0, 9)}), a=line, out=line), "roots.json")
    cpu, cuda = (command(f"lower roots.json --emit fuse --target {t}") for t in ("cpu", "cuda"))
    assert "temporary" in cpu and "temporary" not in cuda


def test_lower_prints_code_for_either_target():
    assert "__global__" not in command("lower slope.json --emit code")
    assert "__global__" in command("lower slope.json --emit code --target cuda")


def test_no_optimize_reaches_the_compiler():
    command("lower slope.json --target cpu -o tuned.sdfg")
    command("lower slope.json --target cpu --no-optimize -o plain.sdfg")
    command("diff tuned.sdfg plain.sdfg", 1)


def test_a_missing_compiler_is_reported(monkeypatch):
    monkeypatch.setenv("CXX", "./absent")
    assert refusal(RUN).startswith("cannot run the compiler './absent'")


def test_diff_exits_with_1_and_says_what_differs():
    edited('"minus"', '"multiplies"')
    command("lower slope.json -o a.sdfgz")
    command("lower edited.json -o b.sdfg")
    assert json.loads(gzip.decompress(Path("a.sdfgz").read_bytes()))["type"] == "SDFG"
    assert "*" in command("diff a.sdfgz b.sdfg", 1)


def test_the_way_a_file_was_saved_does_not_change_the_sdfg():
    text = json.dumps(json.loads(manual.EXAMPLES["slope"]), sort_keys=True, indent=1)
    Path("windows.json").write_text(text.replace('"a"', '"α"'), "utf-8-sig", newline="\r\n")  # noqa: RUF001
    command("lower slope.json -o a.sdfg")
    command("lower windows.json -o b.sdfg")
    assert command("diff a.sdfg b.sdfg") == ""


def test_explain_prints_the_report_as_text_or_json():
    report = sdfg_backend.explain(sdfg_backend.load("slope.json"))
    assert command("explain slope.json").strip() == report.text().strip()
    assert json.loads(command("explain slope.json --json")) == report.as_json()


def test_build_writes_nothing_if_one_program_fails():
    edited('["deref", "step"]', "true")
    message = refusal("build slope.json edited.json -o lib -j 2")
    assert message.startswith("cannot build edited.json: edited.json:19: ")


def test_build_refuses_two_programs_of_one_name():
    edited('"minus"', '"plus"')
    message = refusal("build slope.json edited.json -o lib -j 1")
    assert message.startswith("slope.json and edited.json would both be written to ")


def test_a_program_name_cannot_lead_out_of_the_folder():
    edited('"slope"', '"../../x; y"')
    before = set(os.listdir())
    paths = [Path(line) for line in command("build edited.json -o lib").splitlines()]
    assert set(paths) == set(Path("lib").iterdir())
    assert [path.suffix for path in paths].count(".so") == 1
    assert set(os.listdir()) - before == {"lib"}


def test_verify_exits_with_1_on_a_read_outside_a_field():
    edited('["deref", [["shift", "I", 1], "it"]]', '["deref", [["shift", "I", "n"], "it"]]')
    output = command("verify edited.json -i in.npz", 1)
    assert output.startswith("A read outside 'a' reached a result: out[I=1] is nan as given")


def test_verify_makes_up_arguments_in_the_layout_asked_for():
    assert "agree" in command("verify edge_sum.json --layout gt4py --save-input random.npz")
    assert np.load("random.npz")["E2C"].flags.fnc


def test_cache_counts_and_clears_builds():
    command(RUN)
    assert "builds: 0\n" not in command("cache")
    assert "builds: 0\n" in command("cache --clear")
