"""Calls of CUDA programs, on the stand-in for the CUDA runtime, and the choices of their builds."""

import sys

import numpy as np
import pytest

import sdfg_backend
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.runtime import gpu
from sdfg_backend.runtime.build import Job
from sdfg_backend.runtime.options import Options
from tests.support import emulation, golden
from tests.support import gtir as g
from tests.support.emulation import OnDevice, on_device

IMPORT_CUPY = gpu.import_cupy
PLANE = g.field(g.I, g.J)
DOUBLE = g.program(
    g.assign("out", g.fop.plus("a", "a"), g.extent("out", g.I, g.J)), a=PLANE, out=PLANE
)


@pytest.fixture
def device():
    with emulation.emulated() as device:
        yield device


def prepared(name):
    """A golden program with its arguments bound."""
    program = golden.load(name)
    compiled = sdfg_backend.compile(program, "cuda")
    arguments = golden.arguments(program, order="fortran")
    values = on_device(tuple(arguments.values.values()))
    tables = {name: on_device(table) for name, table in arguments.tables.items()}
    return lambda: compiled(*values, offset_provider=tables)


@pytest.mark.parametrize("name", ["edge_gradient", "tridiagonal_solve"])
def test_a_steady_call_only_launches(device, name):
    call = prepared(name)
    call()
    before = device.state.host_copies, len(device.allocations)
    assert sum(before) > 0
    call()
    assert (device.state.host_copies, len(device.allocations)) == before
    assert device.state.launches == 2


def test_each_device_has_scratch_of_its_own(device):
    call = prepared("tridiagonal_solve")
    for number in (0, 1, 0, 1):
        device.state.device = device.state.device_of_arrays = number
        call()
    assert [number for number, _ in device.allocations] == [0, 1]


def test_an_array_of_another_device_is_refused(device):
    call = prepared("tridiagonal_solve")
    device.state.device = 7
    with pytest.raises(sdfg_backend.ArgumentError, match="'lower' is on another GPU"):
        call()
    assert device.state.launches == 0


@pytest.mark.parametrize(
    "fault, value, message",
    [("launch_error", 1, "cudaErrorIllegalAddress"), ("device_count", 0, "no usable NVIDIA GPU")],
)
def test_a_cuda_error_is_raised_once(device, fault, value, message):
    call, healthy = prepared("edge_gradient"), getattr(device.state, fault)
    setattr(device.state, fault, value)
    with pytest.raises(sdfg_backend.DeviceError, match=f"edge_gradient: .*{message}"):
        call()
    setattr(device.state, fault, healthy)
    call()
    assert device.state.launches == 1


def test_only_scratch_needs_cupy(device, monkeypatch):
    monkeypatch.setattr(gpu, "import_cupy", IMPORT_CUPY)
    monkeypatch.setitem(sys.modules, "cupy", None)
    prepared("edge_gradient")()
    with pytest.raises(sdfg_backend.DeviceError, match=r"needs CuPy: install .*\[cuda12\]"):
        prepared("tridiagonal_solve")()


def test_more_rows_than_a_grid_has_along_y(device):
    a = np.asfortranarray(np.arange(2 * 70_000.0).reshape(2, -1))
    out = np.zeros_like(a)
    sdfg_backend.compile(DOUBLE, "cuda")(OnDevice(a), OnDevice(out))
    np.testing.assert_array_equal(out, 2 * a)
    assert device.state.most_blocks > 65_535


@pytest.mark.parametrize("start, stride", [(2**40, 8), (0, 2**31)], ids=["index", "offset"])
def test_fields_beyond_32_bits_get_a_wide_build(device, start, stride):
    memory = np.zeros(2 * stride + 8, np.int8)  # of which only three pages are touched
    a = np.lib.stride_tricks.as_strided(memory, (4, 3), (1, stride))
    a[...], out = np.arange(12).reshape(4, 3), np.zeros((4, 3), np.int8, order="F")
    small = g.field(g.I, g.J, dtype=g.SCALAR_TYPES["int8"])
    compiled = sdfg_backend.compile(g.program(*DOUBLE.body, a=small, out=small), "cuda")
    compiled(*(sdfg_backend.Field(OnDevice(x), (start, -start)) for x in (a, out)))
    np.testing.assert_array_equal(out, 2 * a)


def test_the_stand_in_shows_a_race(device):
    one_element = np.lib.stride_tricks.as_strided(np.zeros(1), (1, 4), (8, 0))
    with pytest.raises(AssertionError, match="threads' order"):
        device.compile(DOUBLE)(np.arange(4.0).reshape(1, 4), one_element)


def job(**options):
    return Job(FlatProgram(DOUBLE), Options("cuda", **options))


def test_each_choice_of_a_build_is_in_its_key(device, monkeypatch):
    keys = [job().key, job(arch="sm_80").key, job(fma=False).key]
    for name, value in [("CUDAARCHS", "80;90-real"), ("NVCC_APPEND_FLAGS", "--fmad=false")]:
        monkeypatch.setenv(name, value)
        keys.append(job().key)
    assert len(set(keys)) == 5


def test_the_option_names_the_architecture_before_the_environment(device, monkeypatch):
    monkeypatch.setenv("CUDAARCHS", "80-real;100-virtual")
    assert job().toolchain.flags[-2:] == [
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_100,code=compute_100",
    ]
    assert job(arch="sm_90", fma=False).toolchain.flags[-2:] == [
        "-gencode=arch=compute_90,code=[sm_90,compute_90]",
        "--fmad=false",
    ]


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("CUDAARCHS", "gfx90a", "CUDAARCHS is written like"),
        ("CUDACXX", "/missing/nvcc", "install the CUDA toolkit"),
    ],
)
def test_a_bad_environment_is_named(device, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(sdfg_backend.BuildError, match=message):
        job()
