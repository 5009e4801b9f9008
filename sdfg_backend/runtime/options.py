"""What a user may choose about a build."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sdfg_backend.targets.layout import GT4PY, LAYOUTS, C

TARGETS = ("cpu", "cuda")


@dataclass(frozen=True)
class Options:
    target: str = "cpu"
    optimize: bool = True
    layout: str | None = None  # by default the target's best
    arch: str | None = None  # of the GPU, such as "sm_90"
    fma: bool = True  # whether the GPU may fuse a product and a sum
    wide_indices: bool = False  # whether GPU threads index with 64 bits, as vast fields need

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise ValueError(f"the target must be one of {TARGETS}, got {self.target!r}")
        if self.layout not in (None, *LAYOUTS):
            raise ValueError(f"the layout must be one of {LAYOUTS}, got {self.layout!r}")
        if self.arch is not None and not re.fullmatch(r"sm_[0-9]{2,3}[a-z]?", self.arch):
            raise ValueError(f"a GPU architecture is written like 'sm_90', got {self.arch!r}")
        object.__setattr__(self, "layout", self.memory_layout)

    @property
    def has_narrow_indices(self) -> bool:
        return self.target == "cuda" and not self.wide_indices

    @property
    def memory_layout(self) -> str:
        return self.layout or (C if self.target == "cpu" else GT4PY)
