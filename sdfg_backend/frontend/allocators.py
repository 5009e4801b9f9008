"""Where a backend's fields live, and in which layout."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import gt4py.next as gtx
from gt4py.next import custom_layout_allocators as gt4py_allocators

from sdfg_backend.runtime.options import Options
from sdfg_backend.targets.layout import GT4PY

_TARGETS = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"}


def target_of(device: Any) -> str:
    name = device.name.lower() if isinstance(device, gtx.DeviceType) else device
    if name == "rocm" or (name == "gpu" and gtx.CUPY_DEVICE_TYPE == gtx.DeviceType.ROCM):
        raise ValueError("AMD GPUs are not supported: the GPU target generates CUDA only")
    if name not in _TARGETS:
        raise ValueError(f"the device must be 'cpu', 'gpu' or a DeviceType, got {device!r}")
    return _TARGETS[name]


def _c_order(dims: Sequence[Any]) -> tuple[int, ...]:
    return tuple(range(len(dims)))


class _DenseAllocator(gt4py_allocators.BaseFieldBufferAllocator):
    """C order without padding, so that a reshape for a halo exchange is a view and not a copy."""

    def __gt_allocate__(
        self, domain: Any, dtype: Any, device_id: int = 0, aligned_index: Any = None
    ) -> Any:
        flat = self.buffer_allocator.allocate(
            (max(1, domain.size),), dtype, device_id, (0,), self.byte_alignment, None
        )
        array = flat.ndarray[: domain.size].reshape(domain.shape)
        return dataclasses.replace(
            flat,
            shape=array.shape,
            strides=array.strides,
            layout_map=_c_order(domain.dims),
            aligned_index=(0,) * array.ndim,
            ndarray=array,
        )


def allocator(options: Options) -> Any:
    if options.target == "cpu":
        standard = gt4py_allocators.StandardCPUFieldBufferAllocator()
    else:
        standard = gt4py_allocators.StandardGPUFieldBufferAllocator()
    if options.layout == GT4PY or not hasattr(standard, "array_utils"):
        return standard
    return _DenseAllocator(
        standard.device_type, standard.array_utils, _c_order, standard.byte_alignment
    )
