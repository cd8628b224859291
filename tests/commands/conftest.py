"""Small domains that a run trains on in seconds."""

import importlib

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from PIL import Image

import fisher_da_tf as fda

COLOURS = {"blue": (40, 40, 200), "green": (40, 200, 40), "red": (200, 40, 40)}


@pytest.fixture(scope="session")
def blobs():
    """Returns `x` and `y` for four classes of vectors."""

    def blobs(count, shift=0.0, seed=0):
        y = np.arange(count) % 4
        noise = np.random.default_rng(seed).normal(shift, size=(count, 8))
        return {"x": 4 * np.eye(4, 8)[y] + noise, "y": y}

    return blobs


@pytest.fixture(scope="session")
def bookings():
    """Returns a frame with every type of column. Some have names that TensorFlow cannot take."""

    def bookings(count, seed=0):
        rng = np.random.default_rng(seed)
        kept = rng.random(count) < 0.5
        days = rng.integers(0, 120, count) + 180 * kept
        moods = np.where(kept, "Très GOOD!", "awful, sadly")
        frame = pd.DataFrame(
            {
                "BookingId": [f"B{seed}-{row:04}" for row in range(count)],
                "nights": rng.integers(1, 9, count) + seed / 2,
                "class": np.where(kept, "First class", rng.choice(["low", f"new {seed}"], count)),
                "paid": kept,
                "día": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(
                    "%d/%m/%Y"
                ),
                "self": [f"Room {rng.integers(50)} wasn't big but {mood}" for mood in moods],
                "agent": [f"agent {number}" for number in rng.integers(0, 90, count)],
            }
        )
        gaps = rng.random(frame.shape) < [0, *[0.03] * 6]
        return frame.mask(gaps).assign(label=np.where(kept, "kept", "cancelled"))

    return bookings


@pytest.fixture(scope="session")
def vectors(tmp_path_factory, blobs):
    """The settings of a run on vectors, whose backbone trains."""
    folder = tmp_path_factory.mktemp("vectors")
    np.savez(folder / "source.npz", **blobs(120))
    np.savez(folder / "target.npz", **blobs(100, shift=1.0, seed=1))
    paths = {name: folder / f"{name}.npz" for name in ("source", "target")}
    return paths | {"backbone": "mlp", "bottleneck": 16, "steps": 30, "checkpoint_every": 10}


@pytest.fixture(scope="session")
def write_photos():
    """Writes class folders of noisy, plain images."""

    def write_photos(folder, count, tint=0):
        rng = np.random.default_rng(tint)
        for name, colour in COLOURS.items():
            (folder / name).mkdir(parents=True)
            for index in range(count):
                pixels = rng.normal(colour, 25) + rng.normal(tint, 30, (20, 24, 3))
                Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(
                    folder / name / f"{index}.jpg"
                )
        return folder

    return write_photos


@pytest.fixture(scope="session")
def photos(tmp_path_factory, write_photos):
    """The settings of a run on image files, whose backbone is frozen."""
    folder = tmp_path_factory.mktemp("photos")
    keras.utils.set_random_seed(0)
    stages = [layers.Rescaling(1 / 127.5, -1), layers.Conv2D(12, 3), layers.BatchNormalization()]
    keras.Sequential([keras.Input((14, 14, 3)), *stages, layers.ReLU()]).save(folder / "net.keras")
    return {
        "source": write_photos(folder / "source", 16),
        "target": write_photos(folder / "target", 20, tint=30),
        "backbone": folder / "net.keras",
        **{"bottleneck": 16, "batch_size": 12, "steps": 30, "checkpoint_every": 10},
    }


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Trains into a folder of `tmp_path`, without the report, which takes the most time."""
    module = importlib.import_module("fisher_da_tf.commands.steps.run")
    monkeypatch.setattr(module, "write_report", lambda *_: None)

    def train(name, settings, **more):
        results = fda.train(**settings | more, workdir=tmp_path / name)
        return results, (tmp_path / name / "predictions.csv").read_text()

    return train
