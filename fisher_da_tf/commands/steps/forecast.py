"""Saying how long a backbone will take, before the wait."""

import time

import numpy as np

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.progress import say
from fisher_da_tf.runs.config import Config
from fisher_da_tf.training.store import Store

_FEWEST_IMAGES = 100  # Fewer are done before a user could act on the forecast.
# Billions of operations for one view. On a CPU, a backbone's time follows them.
_WORK = {"resnet50": 8.2, "siglip2_quick": 17.8, "siglip2_base": 35.4}


def announce_wait(encoder: Encoder, store: Store, config: Config) -> None:
    """Times one batch on this machine, and says what all uncached images will take."""
    if not (encoder.backbone.pretrained and encoder.frozen_count):
        return
    count = store.count_new_images(encoder)
    if count >= _FEWEST_IMAGES:
        can_switch = encoder.is_frozen and not config.classes  # ResNet-50 reads no names.
        seconds = count * _seconds_an_image(encoder)
        say(forecast(count, seconds, config.backbone if can_switch else ""))


def forecast(count: int, seconds: float, backbone: str) -> str:
    """Returns a line on the wait, with that of `fast` if `backbone` is known to be slower."""
    line = f"Reading {count:,} new images will take about {_duration(seconds)}, once."
    share = _WORK["resnet50"] / _WORK.get(backbone, _WORK["resnet50"])
    if share < 1:
        line += (
            f" --config=fast would take about {_duration(share * seconds)}, and be less accurate."
        )
    return line


def _seconds_an_image(encoder: Encoder) -> float:
    size = encoder.backbone.size
    assert size
    pixels = np.zeros((encoder.batch_size, size, size, 3), "uint8")
    encoder.encode_images(pixels)  # The first call compiles.
    start = time.perf_counter()
    encoder.encode_images(pixels)
    return (time.perf_counter() - start) / len(pixels)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(round(seconds / 5), 1) * 5} seconds"
    if seconds < 6000:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours"
