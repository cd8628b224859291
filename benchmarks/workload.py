"""The sizes and the data that all sides share."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

Work: TypeAlias = Callable[[], object]

BATCH = 36  # Per domain.
CLASSES = 31
HEAD_STEPS = 500
LARGE = (4000, 3000)
RESNET50_STEP_FLOP = 1.77e12


def has_bfloat16() -> bool:
    """Whether the CPU has instructions for it. Without them, float32 is a peer's best setting."""
    return bool({"avx512_bf16", "amx_bf16"} & set(Path("/proc/cpuinfo").read_text().split()))


def office31() -> Path:
    """Returns the folder of Office-31's domains."""
    return Path(os.environ["OFFICE31"])


def photos(kind: str = "office31") -> list[Path]:
    """Returns 256 files from all of Office-31, in its mix of sizes, or 64 `"few"` or `"large"`."""
    paths = sorted(office31().glob("*/**/*.jpg"))
    paths = paths[:: len(paths) // 256][:256]
    paths = paths if kind == "office31" else paths[::4]
    return [*map(_enlarged, paths)] if kind == "large" else paths


def rows(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a made-up table of 64 columns, and its ten classes, which overlap a little."""
    means = np.random.default_rng(0).normal(0, 0.5, (10, 64))
    rng = np.random.default_rng(count)
    labels = rng.integers(len(means), size=count)
    return (rng.normal(size=(count, 64)) + means[labels]).astype("float32"), labels


def _enlarged(path: Path) -> Path:
    """Returns a copy of 12 megapixels, with a sensor's noise to give it a phone's file size."""
    copy = Path(tempfile.gettempdir(), "large", path.parent.name, "-".join(path.parts[-4:]))
    if not copy.exists():
        with Image.open(path) as image:
            large = image.convert("RGB").resize(LARGE, Image.Resampling.BICUBIC)
        noise = Image.effect_noise(LARGE, 30).convert("RGB")
        copy.parent.mkdir(parents=True, exist_ok=True)
        Image.blend(large, noise, 0.15).save(copy, quality=90)
    return copy
