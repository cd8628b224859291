"""The product's stages, set up as its command line sets them up."""

import tempfile
from pathlib import Path

from benchmarks import workload
from benchmarks.workload import Work
from fisher_da_tf.cli.process import start_tensorflow

start_tensorflow()

import numpy as np

from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.saved_model import export_saved_model
from fisher_da_tf.training import devices
from fisher_da_tf.training.stepping import Stepper
from fisher_da_tf.workflows import models
from fisher_da_tf.workflows.domains import Domains, read_domains
from fisher_da_tf.workflows.inputs import load_cut, prepare_inputs
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.settings.config_files import load_config
from fisher_da_tf.workflows.trainer import Trainer


def step(batch_norm: str) -> Work:
    """One step of the `paper` config, with its crops, its discriminator and its Fisher loss."""
    steps = _stepper(batch_norm=batch_norm).take(range(10_000))
    return lambda: next(steps)


def head() -> Work:
    """DANN on ResNet-50's cached features."""
    plain = {"fisher": "none", "entropy_weight": 0, "feature_length": None}
    stepper = _stepper(finetune="none", **plain)
    return lambda: list(stepper.take(range(workload.HEAD_STEPS)))


def features(backbone: str) -> Work:
    """From files to a cache that starts empty."""
    config, domains = _photos("fast", backbone=backbone)
    strategy = devices.get_strategy(config)
    cut = load_cut(config, domains, strategy)
    domains = domains.subset(np.arange(len(domains.source)), np.arange(1))
    return lambda: prepare_inputs(
        config.updated({"cache_dir": tempfile.mkdtemp()}), domains, cut, strategy
    )


def export(batch: str) -> Work:
    """32 images through the export, in requests of `batch`."""
    config, domains = _photos("fast")
    cut = load_cut(config, domains, devices.get_strategy(config))
    model = models.build_model(config, cut.whole(), domains.class_names, models.Extensions())
    loaded = LoadedExport(export_saved_model(model, tempfile.mkdtemp()))
    requests = np.random.default_rng(0).integers(
        0, 256, (32 // int(batch), int(batch), 256, 256, 3)
    )
    return lambda: [loaded.run("from_pixels", pixels) for pixels in requests.astype("uint8")]


def _stepper(**settings: object) -> Stepper:
    config, domains = _photos("paper", **settings)
    strategy = devices.get_strategy(config)
    inputs = prepare_inputs(config, domains, load_cut(config, domains, strategy), strategy)
    return Trainer(config, inputs, strategy, models.Extensions()).stepper


def _photos(name: str, **settings: object) -> tuple[Config, Domains]:
    folder = Path(tempfile.mkdtemp())
    listed = folder / "photos.txt"
    listed.write_text("".join(f"{path} {path.parent.name}\n" for path in workload.photos()))
    config = load_config(name, {"source": listed, "target": listed, "cache_dir": folder} | settings)
    return config, read_domains(config)[0]
