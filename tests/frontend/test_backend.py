"""The backend as GT4Py and ICON4Py meet it."""

import copy
import dataclasses
import json
import pickle
from importlib.metadata import EntryPoint
from pathlib import Path

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import int32, neighbor_sum
from gt4py.next.instrumentation import metrics
from gt4py.next.otf import runners

import sdfg_backend
from sdfg_backend import LoweringError, make_backend, run_cpu
from sdfg_backend.frontend import export
from tests.support import builds
from tests.support.frontend import (
    PROJECT,
    T2R,
    TOWN_ROADS,
    OnRoad,
    OnTown,
    Road,
    T2RDim,
    Town,
    X,
    Z,
    gather,
)

TABLES = {"T2R": gtx.as_connectivity([Town, T2RDim], Road, TOWN_ROADS)}
ROADS = 10.0 ** np.arange(5)
TOTALS = gather(ROADS, TOWN_ROADS, 0.0).sum(axis=1)


@gtx.field_operator
def _total(r: OnRoad, scale: float) -> OnTown:
    return neighbor_sum(r(T2R), axis=T2RDim) * scale


@gtx.program
def total(r: OnRoad, out: OnTown, scale: float, stop: int32):
    _total(r, scale, out=out, domain={Town: (0, stop)})


def check(function):
    out = gtx.zeros({Town: 4})
    function(gtx.as_field([Road], ROADS), out, 2.0, 4, offset_provider=TABLES)
    assert out.asnumpy().tolist() == (2 * TOTALS).tolist()


def test_workers_build_variants_and_report_errors_and_calls_then_never_build(tmp_path, monkeypatch):
    builds.use_empty_cache(tmp_path, monkeypatch)
    script = Path(__file__).with_name("ahead_of_time.py")
    report = json.loads(
        builds.python(script, GT4PY_BUILD_JOBS="1", GT4PY_BUILD_JOBS_MODE="process")
    )
    # Of four builds, the first two stay in the caller.
    assert report["after set-up"] == report["after calls"] == [2, 4]
    line = script.read_text().partition("# the culprit")[0].count("\n") + 1
    message, cause = report["error"]
    assert message.startswith(f"{script}:{line}: the result of a scan cannot be shifted")
    assert cause == "_RemoteTraceback"


def test_the_entry_points_are_the_backends():
    for name, value in PROJECT["entry-points"]["gt4py.next.backends"].items():
        backend = EntryPoint(name, value, "").load()
        assert isinstance(backend, gtx.backend.Backend) and backend.name == name


def test_the_factory_ignores_other_backends_keywords_and_allocates_as_gt4py_does():
    backend = make_backend(device=gtx.DeviceType.CPU, auto_optimize=True, optimization_args={})
    check(total.with_backend(backend))
    assert gtx.zeros({X: 3, Z: 5}, allocator=backend).ndarray.strides[0] == 8
    own = gtx.zeros({X: 3, Z: 5}, allocator=run_cpu).ndarray
    assert own.strides == (40, 8) and np.shares_memory(own, own.reshape(-1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "the device must be"),
        ({"device": gtx.DeviceType.ROCM}, "AMD GPUs are not supported"),
        ({"layout": "fortran"}, "the layout must be"),
        ({"optimise": False}, "no option 'optimise'; did you mean 'optimize'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        make_backend(**options)


def test_the_compute_metric_is_reported_only_while_it_is_on(monkeypatch):
    def samples():
        found = (source.metrics.get(metrics.COMPUTE_METRIC) for source in metrics.sources.values())
        return [sample for metric in found if metric for sample in metric.samples]

    program, before = total.with_backend(run_cpu), len(samples())
    check(program)
    with monkeypatch.context() as patch:
        patch.setattr(gtx.config, "COLLECT_METRICS_LEVEL", metrics.PERFORMANCE)
        check(program)
        check(program)
    check(program)
    assert len(samples()) == before + 2 and min(samples()) > 0


def test_executor_and_artifact_survive_pickling():
    prepared = []

    def recording(job):
        prepared.append(job)
        return run_cpu.executor(job)

    check(total.with_backend(dataclasses.replace(run_cpu, executor=recording)))
    executor, job = pickle.loads(pickle.dumps((run_cpu.executor, *prepared)))
    check(pickle.loads(pickle.dumps(executor(job))).load())


def test_the_backend_can_be_copied_after_gt4pys_threads_have_used_it(monkeypatch):
    monkeypatch.setattr(gtx.config, "BUILD_JOBS_MODE", gtx.config.BuildJobsMode.THREAD)
    monkeypatch.setattr(runners, "_default_runner", runners.ThreadRunner(1))
    for _ in range(2):
        check(total.with_backend(run_cpu))
    assert copy.deepcopy(run_cpu.executor) == run_cpu.executor


def test_an_exported_program_runs_without_gt4py(tmp_path):
    sdfg_backend.save(export(total, TABLES, static={"scale": 2}), tmp_path / "total.json")
    compiled, out = sdfg_backend.compile(sdfg_backend.load(tmp_path / "total.json")), np.zeros(4)
    compiled(ROADS, out, stop=4, offset_provider={"T2R": TOWN_ROADS})
    assert out.tolist() == (2 * TOTALS).tolist()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((_total, TABLES), "expected a GT4Py program, got FieldOperator"),
        ((total, {}), r"test_backend.py:\d+: the neighbour table 'T2R' is missing"),
        ((total, TABLES, {"stopp": 1}), "no parameter 'stopp'.*'stop'"),
        ((total, TABLES, {"stop": 2**31}), "cannot have the static value 2147483648"),
        ((total, TABLES, {"stop": 2**70}), "cannot have the static value"),
        ((total, TABLES, {"r": 1.0}), "cannot have the static value 1.0"),
        ((total, {"T2R": TOWN_ROADS}), "'T2R'.* connectivity, got ndarray"),
    ],
)
def test_export_names_what_is_wrong(args, message):
    with pytest.raises(LoweringError, match=message):
        export(*args)


def test_an_ill_typed_program_names_the_line():
    @gtx.field_operator(backend=run_cpu)
    def third(r: OnRoad) -> OnTown:
        return r(T2R[3])

    with pytest.raises(LoweringError, match="'T2R' has 3 neighbours") as error:
        third(gtx.zeros({Road: 5}), out=gtx.zeros({Town: 4}), offset_provider=TABLES)
    assert error.value.location == (__file__, third.definition.__code__.co_firstlineno + 2)


def test_a_table_that_changes_kind_or_goes_missing_at_the_call_is_named():
    check(program := total.with_backend(run_cpu))
    # GT4Py picks this by the ids of the tables, which other objects may have taken since.
    (function,) = program._compiled_programs.compiled_programs.values()
    args = gtx.as_field([Road], ROADS), gtx.zeros({Town: 4}), 1.0, 4
    with pytest.raises(sdfg_backend.ArgumentError, match="lacks the table 'T2R'"):
        function(*args, offset_provider={})
    with pytest.raises(sdfg_backend.ArgumentError, match="'T2R': expected table"):
        function(*args, offset_provider={"T2R": gtx.as_field([Town, T2RDim], TOWN_ROADS)})
