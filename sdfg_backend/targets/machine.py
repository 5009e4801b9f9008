"""The description of the machine that a program is scheduled for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Machine:
    """The defaults describe a common server core. The golden SDFGs are scheduled for them."""

    l2_bytes: int = 1024 * 1024
    vector_bytes: int = 32
    gpu_arch: str = "sm_90"


@cache
def cpu_features() -> str:
    """What Linux says that the first core is and can do. It decides what `native` means."""
    keys = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU implementer", "CPU part")
    with open("/proc/cpuinfo") as info:
        first = iter(info.readline, "\n")
        return "".join(line for line in first if line.partition(":")[0].strip() in keys)


@cache
def detect() -> Machine:
    sizes = {}
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        if (folder / "size").exists() and (folder / "type").read_text().strip() != "Instruction":
            level, size = ((folder / name).read_text().strip() for name in ("level", "size"))
            sizes[level] = int(size.rstrip("K")) * 1024
    return Machine(
        l2_bytes=sizes.get("2", Machine.l2_bytes),
        vector_bytes=32 if "avx" in cpu_features().split() else 16,
    )
