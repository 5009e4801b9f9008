"""Real builds: what decides them, who shares them, and how they fail."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sdfg_backend
from sdfg_backend import BuildError
from sdfg_backend.ir.errors import Location
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.runtime import cache
from sdfg_backend.runtime.build import Job, install
from sdfg_backend.runtime.options import Options
from sdfg_backend.targets import machine
from tests.support import builds
from tests.support import gtir as g
from tests.support import scratch_program as columns
from tests.support.manual import ROOT

RUN = """
import sys, sdfg_backend
from tests.support import scratch_program as columns
a, out = columns.arguments()
sdfg_backend.compile(columns.program())(a, out)
assert (out == columns.result(a)).all()
print("built" if "dace" in sys.modules else "found")
"""
DIGEST = """
import sys, sdfg_backend
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.runtime import build, options, toolchain
for path in sys.argv[1:]:
    program = sdfg_backend.load(path)
    job = build.Job(FlatProgram(program), options.Options())
    print(job.key, toolchain.digest(build.source_files(program, job.options)))
"""


def key(program=None, **options):
    return Job(FlatProgram(program or columns.program()), Options(**options)).key


def test_the_key_follows_all_that_changes_the_code(monkeypatch):
    def gather(dtype=g.FLOAT64, width=2, **table):
        statement = g.assign("out", g.shifted("a", "C2E", 0), {g.Cell: (0, 1)})
        fields = {"a": g.field(g.Edge, dtype=dtype), "out": g.field(g.Cell, dtype=dtype)}
        return g.program(statement, tables=g.table("C2E", g.Cell, g.Edge, width, **table), **fields)

    programs = [columns.program(factor) for factor in (2.0, 0.0, -0.0, np.nextafter(2.0, 3))]
    programs += [gather(), gather(g.FLOAT32), gather(width=3), gather(skip_value=-1)]
    keys = [*map(key, programs), key(optimize=False), key(layout="gt4py")]
    for variable, value in [("CXX", "g++ -m64"), ("CXXFLAGS", "-g"), ("CXXFLAGS", "-g -O3")]:
        monkeypatch.setenv(variable, value)
        keys.append(key())
    monkeypatch.setattr(machine, "cpu_features", lambda: "flags: another processor")
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_the_key_ignores_source_lines_and_with_march_the_building_machine(monkeypatch):
    program = columns.program()
    moved = replace(program, body=(replace(program.body[0], location=Location("other.py", 9)),))
    assert key(moved) == key(program) == key(layout="c")
    monkeypatch.setenv("CXXFLAGS", "-march=znver3")
    here = key()
    monkeypatch.setattr(machine, "cpu_features", lambda: "flags: another processor")
    monkeypatch.setattr(machine, "detect", lambda: machine.Machine(l2_bytes=1))
    assert key() == here


def test_neither_the_hash_seed_nor_daces_settings_change_the_code(tmp_path):
    programs = sorted(ROOT.glob("golden/*/program.json"))
    plain = builds.python("-c", DIGEST, *programs, PYTHONHASHSEED="1")
    settings = "compiler:\n  default_data_types: C\n  indentation_spaces: 1\n  lineinfo: inspect\n"
    (tmp_path / ".dace.conf").write_text(settings)
    variables = {
        "DACE_CONFIG": str(tmp_path / ".dace.conf"),
        "DACE_compiler_cpu_openmp_sections": "1",
        "DACE_compiler_indentation_spaces": "7",
        "DACE_compiler_codegen_state_struct_suffix": "_other",
        "DACE_optimizer_symbolic_positive": "0",
    }
    assert len(set(plain.splitlines())) == len(programs) > 0
    assert (
        builds.python("-c", DIGEST, *programs, cwd=tmp_path, PYTHONHASHSEED="2", **variables)
        == plain
    )
    assert os.listdir(tmp_path) == [".dace.conf"]


def test_sixteen_processes_build_once_and_a_truncated_library_again(tmp_path, monkeypatch):
    builds.use_empty_cache(tmp_path / "cache", monkeypatch)
    (work := tmp_path / "work").mkdir()
    with ThreadPoolExecutor(16) as pool:
        said = list(pool.map(lambda _: builds.python("-c", RUN, cwd=work), range(16)))
    assert sorted(said) == ["built"] + ["found"] * 15
    assert not os.listdir(work)

    (library,) = cache.root().rglob("program.so")
    os.truncate(library, library.stat().st_size // 2)
    a, out = columns.arguments()
    with builds.counted_builds() as built:
        sdfg_backend.compile(columns.program())(a, out)
    assert len(built) == 1 and (out == columns.result(a)).all()


def test_flags_cannot_switch_fast_math_on(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-Ofast -funsafe-math-optimizations -ffp-contract=fast")
    script = """
import numpy as np, sdfg_backend
from tests.support import gtir as g
value = g.fop.minus(g.fop.plus(g.fop.multiplies("a", "a"), "b"), "b")
fields = dict.fromkeys(["a", "b", "out"], g.field(g.I))
a, b, out = np.array([1e-160, 0.1, 1.0, 1.0]), np.array([0, -0.01, 1e30, np.nan]), np.zeros(4)
want = (a * a + b - b).tobytes()
sdfg_backend.compile(g.program(g.assign("out", value, {g.I: (0, 4)}), **fields))(a, b, out)
print(out.tobytes() == want, (a * a + b - b).tobytes() == want)
"""
    # In a process of its own, because a fast-math library flushes NumPy's subnormals too.
    assert builds.python("-c", script) == "True True"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("CXX", "no-such-c++", "cannot run the compiler 'no-such-c\\+\\+': install g\\+\\+"),
        ("CXX", "false", "cannot run the compiler 'false'"),
        ("CXXFLAGS", "-DA='b", "CXXFLAGS.*quotation"),
    ],
)
def test_a_compiler_that_cannot_be_run_is_explained(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(BuildError, match=message):
        sdfg_backend.compile(columns.program())


def test_a_failing_compiler_gives_two_lines_and_a_log(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.DIR_VARIABLE, str(tmp_path))
    monkeypatch.setenv("CXXFLAGS", "-fno-such-flag")
    with pytest.raises(BuildError) as error:
        sdfg_backend.compile(columns.program())
    cause, log = re.fullmatch(r"(.*)\nThe full log is in (.*)", str(error.value)).groups()
    assert "-fno-such-flag" in cause and "-fno-such-flag" in Path(log).read_text()
    assert not cache.entries()


def test_a_program_cannot_take_the_name_of_the_shared_header(tmp_path):
    files = install(columns.program(name="../sdfg backend"), Options(), tmp_path)
    assert len(set(files)) == 3 and set(files) == set(tmp_path.iterdir())
