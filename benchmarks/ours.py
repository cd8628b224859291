"""The product's stages, set up as its command line sets them up."""

import tempfile
from pathlib import Path

from benchmarks import workload
from benchmarks.workload import Work
from fisher_da_tf.cli.process import start_tensorflow

start_tensorflow()

import numpy as np

from fisher_da_tf.commands.loading import SINGLE_FILES
from fisher_da_tf.commands.steps.encoders import load_encoder
from fisher_da_tf.commands.steps.plan import make_plan
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.data.task import Task
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.saved_model import export_saved_model
from fisher_da_tf.training.devices import get_strategy
from fisher_da_tf.training.learner import Learner, whole_model
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.stepping import Stepper
from fisher_da_tf.training.store import Store


def step(batch_norm: str) -> Work:
    """One step of the `paper` config, with its crops, its discriminator and its Fisher loss."""
    steps = _stepper(batch_norm=batch_norm).take(range(10_000))
    return lambda: next(steps)


def head() -> Work:
    """DANN on ResNet-50's cached features."""
    plain = {"fisher": "none", "entropy_weight": 0, "feature_length": None}
    stepper = _stepper(finetune="none", **plain)
    return lambda: list(stepper.take(range(workload.HEAD_STEPS)))


def features(backbone: str, kind: str) -> Work:
    """From files to a cache that starts empty."""
    stage, task = _photos("fast", kind, backbone=backbone)
    task = task.subset(np.arange(len(task.source)), np.arange(1))
    return lambda: Store(task, get_strategy(), tempfile.mkdtemp()).examples(stage.encoder)


def export(batch: str) -> Work:
    """32 images through the export, in requests of `batch`."""
    stage, task = _photos("fast")
    model = whole_model(stage, {}, task.class_names)
    loaded = LoadedExport(export_saved_model(model, tempfile.mkdtemp()))
    requests = _pixels().reshape(-1, int(batch), 256, 256, 3)
    return lambda: [loaded.run("from_pixels", pixels) for pixels in requests]


def quantized(format: str) -> Work:
    """The same images, one at a time, through a file in 8 bits."""
    stage, task = _photos("fast")
    model = whole_model(stage, {}, task.class_names)
    runtime = SINGLE_FILES[format]
    pixels = _pixels()
    path = runtime.export(model, Path(tempfile.mkdtemp()), About.of(model), pixels[:8])
    loaded = runtime.open(path)
    return lambda: [loaded.infer(image[None]) for image in pixels]


def _pixels() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (32, 256, 256, 3), "uint8")


def _stepper(**settings: object) -> Stepper:
    stage, task = _photos("paper", **settings)
    return Learner(stage, Store(task, get_strategy(), tempfile.mkdtemp())).stepper


def _photos(name: str, kind: str = "office31", **settings: object) -> tuple[Stage, Task]:
    listed = Path(tempfile.mkdtemp()) / "photos.txt"
    listed.write_text("".join(f"{path} {path.parent.name}\n" for path in workload.photos(kind)))
    config = load_config(name, {"source": listed, "target": listed} | settings)
    task = read_inputs(**config.data_settings()).task
    return make_plan(config, load_encoder(config, task.source), task).stages[-1], task
