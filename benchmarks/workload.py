"""The sizes and the data that all sides share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Work: TypeAlias = Callable[[], object]

BATCH = 36  # Per domain.
CLASSES = 31
HEAD_STEPS = 500
RESNET50_STEP_FLOP = 1.77e12


def has_bfloat16() -> bool:
    """Whether the CPU has instructions for it. Without them, float32 is a peer's best setting."""
    return bool({"avx512_bf16", "amx_bf16"} & set(Path("/proc/cpuinfo").read_text().split()))


def office31() -> Path:
    """Returns the folder of Office-31's domains."""
    return Path(os.environ["OFFICE31"])


def photos() -> list[Path]:
    """Returns 256 files from all of Office-31, in its mix of sizes."""
    paths = sorted(office31().glob("*/**/*.jpg"))
    return paths[:: len(paths) // 256][:256]
