"""A model's set-up with GT4Py's worker processes. It prints what happened, as JSON."""

import json
import warnings

import gt4py.next as gtx
import numpy as np
from gt4py.next.custom_layout_allocators import device_allocators
from gt4py.next.experimental import as_offset

from sdfg_backend import LoweringError, make_backend, run_cpu
from sdfg_backend.runtime import cache
from tests.support.builds import counted_builds

X, Z = gtx.Dimension("X"), gtx.Dimension("Z", gtx.DimensionKind.VERTICAL)
Zoff = gtx.FieldOffset("Zoff", source=Z, target=(Z,))
Plane, Hops = gtx.Field[gtx.Dims[X, Z], float], gtx.Field[gtx.Dims[X, Z], gtx.int32]


@gtx.field_operator
def _fall(a: Plane, factor: float) -> Plane:
    return a(Z - 1) * factor


@gtx.program
def fall(a: Plane, out: Plane, factor: float):
    _fall(a, factor, out=out[:, 1:])


@gtx.scan_operator(axis=Z, forward=True, init=0.0)
def total(above: float, value: float) -> float:
    return above + value


@gtx.field_operator
def _unsupported(a: Plane, hops: Hops) -> Plane:
    return total(a)(as_offset(Zoff, hops))  # the culprit


@gtx.program(backend=run_cpu)
def unsupported(a: Plane, hops: Hops, out: Plane):
    _unsupported(a, hops, out=out)


def set_up(backend, factors):
    program = fall.with_backend(backend).with_compilation_options(enable_jit=False)
    program.compile(factor=factors, offset_provider={})
    gtx.wait_for_compilation()
    return program


def run(program, backend, factor):
    data = np.random.default_rng(0).random((500, 60))
    a, out = (gtx.as_field([X, Z], data, allocator=backend) for _ in range(2))
    for target in (out, a):
        program(a, target, factor)
        np.testing.assert_array_equal(target.asnumpy()[:, 1:], data[:, :-1] * factor)


def main():
    warnings.filterwarnings("error", "Compiling")
    report, factory = {}, make_backend(device=gtx.DeviceType.CPU)
    with counted_builds() as built_here:
        before = len(cache.entries())
        own, foreign = set_up(run_cpu, [2.0, 3.0, 4.0]), set_up(factory, [2.0])
        report["after set-up"] = [len(built_here), len(cache.entries()) - before]
        for factor in (2.0, 3.0, 4.0):
            run(own, run_cpu, factor)
        run(foreign, device_allocators[gtx.DeviceType.CPU], 2.0)
        report["after calls"] = [len(built_here), len(cache.entries()) - before]
    try:
        unsupported.compile(offset_provider={})
        gtx.wait_for_compilation()
    except LoweringError as error:
        report["error"] = [str(error), type(error.__cause__).__name__]
    print(json.dumps(report))


if __name__ == "__main__":
    main()
