"""The steps of `train`, from data in memory to a model in memory."""

import contextlib
import dataclasses
import random
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fisher_da_tf.assessment.selection import select_model
from fisher_da_tf.assessment.verdict import Verdict, assess
from fisher_da_tf.commands.loading import SINGLE_FILES
from fisher_da_tf.commands.steps.adapting import adapting
from fisher_da_tf.commands.steps.building import build_model
from fisher_da_tf.commands.steps.describing import recorded_warnings
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.plan import make_plan
from fisher_da_tf.commands.steps.referencing import make_reference
from fisher_da_tf.commands.steps.sources import Source, matched
from fisher_da_tf.commands.steps.student import distil
from fisher_da_tf.commands.steps.tasks import split_off_truth
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.classes import check_unknown_name
from fisher_da_tf.data.domain import Labels
from fisher_da_tf.data.readers.memory import read_in_memory
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import Config
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.classifier import Classifier
from fisher_da_tf.serving.saved_model import write_saved_model
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.training import devices
from fisher_da_tf.training.fitting import fit_stages
from fisher_da_tf.training.store import Store


@dataclasses.dataclass(eq=False)
class Trained:
    """A model with its names and its verdict. It pickles, with the model as a `.keras` file.

    Attributes:
        notes: What was read, and what was left out or changed on the way.
        classes: The user's classes that loading the model needs.
    """

    model: FisherDA
    about: About
    verdict: Verdict
    notes: Sequence[str]
    classes: Sequence[type]

    def __post_init__(self) -> None:
        self.classifier = Classifier(Signatures(self.model, self.about))

    def export(self, path: Path, format: str) -> Path:
        """Writes a SavedModel's next version, or a LiteRT or ONNX file, into a folder."""
        if format == "saved_model":
            return write_saved_model(self.model, path, self.about)
        if format not in SINGLE_FILES:
            raise UserError(f"`format` is saved_model, litert or onnx. Received: {format!r}")
        return SINGLE_FILES[format].export(self.model, path, self.about)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.keras")
            self.model.save(path)
            return state | {"model": path.read_bytes()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        known = {keras.saving.get_registered_name(cls): cls for cls in self.classes}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.keras")
            path.write_bytes(state["model"])
            self.model = keras.saving.load_model(path, known, compile=False)
        self.__post_init__()


def fit(
    config: Config, code: Mapping[str, Any], examples: Any, names: Sequence[str], target: Any
) -> Trained:
    """Trains as `train` does, and writes nothing but cached features.

    Args:
        config: The settings.
        code: The user's `model_class`, `criterion` and `teacher_class`, if any.
        examples: The source.
        names: The class of each of its examples.
        target: The domain to adapt to.
    """
    extensions = Extensions(**code)
    strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
    devices.check_batch_size(config.batch_size, strategy)
    with recorded_warnings() as warnings, _keeping_random_state():
        domain, _ = read_in_memory("X", examples, config.reading)
        sources = [Source(domain, Labels("y", tuple(names), named=True))]
        domain, _ = read_in_memory("X_target", target, matched(config.reading, sources))
        inputs = split_off_truth(sources, domain, None, preparation=config.reading.preparation)
        check_unknown_name(config.unknown, inputs.task.class_names)
        config = config.for_data(domain)

        encoder, store = EncoderPool().prepare(
            config, Store(inputs.task, strategy, config.cache_dir)
        )
        task = store.task
        plan = make_plan(config, encoder, task, extensions)
        with adapting(plan, store) as ensemble:
            fitted = fit_stages(plan.stages, store, lambda: ensemble().pseudo_labels)
        selection = select_model(fitted, ensemble())
        built = build_model(selection.best, selection.ensemble, plan, task)
        if plan.student_stages:
            built = distil(built, selection.ensemble, plan, store)
        verdict = assess(
            built.predicted, selection, task, None, built.distillation, plan.min_accuracy
        )
    about = About.of(built.model, task.source.columns)
    about = dataclasses.replace(about, reference=make_reference(built, task, verdict))
    notes = [*inputs.description, *warnings]
    return Trained(built.model, about, verdict, notes, list(extensions.classes.values()))


@contextlib.contextmanager
def _keeping_random_state() -> Iterator[None]:
    """Keras seeds Python's and NumPy's generators, which the caller's own code draws from."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
