"""A real shift built from data that scikit-learn bundles, so that it needs no download."""

import numpy as np
from PIL import Image
from sklearn import datasets

from fisher_da_tf.data.domain import Domain, Labels

DEMO_DOMAINS = ("demo:digits", "demo:digits_on_photos")
_SIDE = 24


def read_demo(spec: str) -> tuple[Domain, Labels | None]:
    """Returns half the digits in white on black, or the other half blended onto photos."""
    digits = datasets.load_digits()
    half = slice(DEMO_DOMAINS.index(spec), None, 2)
    small = (digits.images[half] * 255 / 16).astype("uint8")
    large = [Image.fromarray(x).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for x in small]
    images = np.stack([np.asarray(image.convert("RGB")) for image in large])
    if spec == "demo:digits_on_photos":
        images = _blend(images)
    labels = [str(digit) for digit in digits.target[half]]
    return Domain.from_array(spec, images), Labels(spec, tuple(labels), numbered=True)


def _blend(images: np.ndarray) -> np.ndarray:
    """Lays each digit, in a colour of its own, over a random patch of a photo."""
    rng = np.random.default_rng(0)
    photos = np.stack(datasets.load_sample_images().images)[:, ::2, ::2]
    corners = rng.integers(np.array(photos.shape[:3]) - (0, _SIDE, _SIDE), size=(len(images), 3))
    patches = np.stack([photos[i, y : y + _SIDE, x : x + _SIDE] for i, y, x in corners])
    ink = images * rng.uniform(0.4, 0.8, (len(images), 1, 1, 3))
    return np.clip(0.6 * patches + ink, 0, 255).astype("uint8")
