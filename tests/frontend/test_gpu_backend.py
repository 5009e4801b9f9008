"""`run_gpu` as a GT4Py backend, on the stand-in for the CUDA runtime."""

import gt4py.next as gtx
import numpy as np
import pytest

import sdfg_backend
from tests.support import emulation
from tests.support.frontend import Plane, X, Z


@gtx.scan_operator(axis=Z, forward=True, init=0.0)
def running_sum(total: float, value: float) -> float:
    return total + value


@gtx.field_operator
def scaled_sums(a: Plane) -> Plane:
    return 2.0 * running_sum(a + 1.0)


def test_a_scan_with_its_producer_and_consumer_is_one_launch_without_scratch():
    data = np.arange(15.0).reshape(5, 3)
    with emulation.emulated() as device:
        backend = device.gt4py_backend()
        a, out = (gtx.as_field([X, Z], x, allocator=backend) for x in (data, 0 * data))
        scaled_sums.with_backend(backend)(a, out=out)
        assert (device.state.launches, device.allocations) == (1, [])
    np.testing.assert_array_equal(out.asnumpy(), 2 * np.cumsum(data + 1, axis=1))


def test_a_host_field_is_refused():
    a, out = (gtx.zeros({X: 5, Z: 3}) for _ in range(2))
    refusal = pytest.raises(sdfg_backend.ArgumentError, match=r"GPU memory, got .* host memory")
    with emulation.emulated(), refusal:
        scaled_sums.with_backend(sdfg_backend.run_gpu)(a, out=out)


@pytest.mark.parametrize("device", ["gpu", gtx.DeviceType.ROCM])
def test_an_amd_gpu_is_refused(device, monkeypatch):
    monkeypatch.setattr(gtx, "CUPY_DEVICE_TYPE", gtx.DeviceType.ROCM)
    with pytest.raises(ValueError, match="AMD GPUs are not supported"):
        sdfg_backend.make_backend(device)
