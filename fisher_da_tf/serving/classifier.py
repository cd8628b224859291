"""One way to predict, whether with a run's model or with any export."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.decision import Decision, decide
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.extraction import refuse_blank
from fisher_da_tf.data.images.image_files import decodes, refuse_undecodable
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.tables.screening import refuse_missing, warn_of_missing
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import batching
from fisher_da_tf.serving.about import About


class Runtime(Protocol):
    """A model that runs the signatures of a SavedModel."""

    about: About

    @property
    def vector_width(self) -> int | None:
        """D, or `None` if the model takes images."""

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a signature's outputs by name."""


@dataclasses.dataclass(frozen=True, eq=False)
class Predictions:
    """The predictions for N examples, in their order.

    Attributes:
        labels: Each one's class, or the model's name for an example of none of them.
        confidences: [N], the probability that each label is right.
        probabilities: [N, K], in the order of the classifier's `class_names`.
        class_ids: [N], the index of each label there, or -1 for that other name.
        ids: Each example's file or row number, as `predictions.csv` has it, if `predict` read
            them from one path. Otherwise its place, counted from 0.
        accept: [N], true for an answer that needs no person, if the run had `accept_precision`.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 2, class_names=["no", "yes"])
    >>> model.build((None, 3))
    >>> folder = fda.export_saved_model(model, tempfile.mkdtemp())
    >>> predictions = fda.load(folder).predict(np.zeros((4, 3)))
    >>> predictions.ids, predictions.probabilities.shape
    (['0', '1', '2', '3'], (4, 2))
    """

    labels: list[str]
    confidences: np.ndarray
    probabilities: np.ndarray
    class_ids: np.ndarray
    ids: list[str]
    accept: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)


class Classifier:
    """A trained model, as `load` returns it.

    Args:
        runtime: The opened run or export. Call `load`, which makes one.

    Attributes:
        class_names: The K labels.
        unknown_name: The label of an example of none of the classes, if the model has one.
        columns: The columns that the model takes, in order, if the source was a table with names.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 2, class_names=["no", "yes"])
    >>> model.build((None, 3))
    >>> folder = fda.export_saved_model(model, tempfile.mkdtemp())
    >>> len(fda.load(folder).predict([[0.1, 0.2, 0.3]]))
    1
    """

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.class_names = list(runtime.about.class_names)
        self.unknown_name = runtime.about.unknown_name
        self.columns = runtime.about.columns

    def predict(self, examples: Any) -> Predictions:
        """Answers examples, of which only a few images are in memory at a time.

        Args:
            examples: One path to anything that `--target` takes. For a model of images, also
                an array of them, one image, or any iterable of files, bytes, PIL images or
                arrays. For a model of vectors, also an array, a data frame, a dictionary of
                columns, or a list of rows.

        Raises:
            UserError: If an example cannot be read, or is not of the kind that the model takes.
        """
        nothing = np.empty((0, len(self.class_names)), "float32")
        parts = [(np.empty(0, "int64"), nothing[:, 0], nothing)]
        domain = None
        if not _is_empty(examples):
            domain = batching.as_domain(examples, self.reading(Reading()))
            if domain:
                found = self.answers(domain)
            else:
                found = self._answers(batching.image_batches(examples, self.runtime.about.window))
            parts += [(*decision, probabilities) for decision, probabilities in found]
        classes, confidences, probabilities = map(np.concatenate, zip(*parts, strict=True))
        names = self.runtime.about.answer_names
        ids = domain.ids if domain else range(len(classes))
        labels = [names[at] for at in classes]
        threshold = self.runtime.about.accept_above
        accept = None if threshold is None else confidences > threshold
        return Predictions(labels, confidences, probabilities, classes, [*map(str, ids)], accept)

    def reading(self, reading: Reading) -> Reading:
        """Returns the options that read a domain as this model takes it."""
        takes_images = not self.runtime.vector_width
        return dataclasses.replace(self.runtime.about.matched(reading), expects_images=takes_images)

    def read(self, spec: str, reading: Reading) -> tuple[Domain, Labels | None]:
        """Reads what `--input` gives, as this model takes it."""
        domain, labels = read_domain(spec, self.reading(reading))
        if domain.window:  # Pictures in another unit may lie wholly outside it.
            refuse_blank(domain)
        return domain, labels

    def check_kind(self, domain: Domain) -> None:
        """Refuses examples of another kind than the model takes."""
        width = domain.array.shape[1] if domain.array is not None and domain.is_vectors else None
        held = f"vectors of {width} numbers" if width else "images"
        if self.runtime.about.encoding:
            if not domain.types:
                raise UserError(f"{domain.name} holds {held}, but the model takes a table's cells.")
        elif width != self.runtime.vector_width:
            count = self.runtime.vector_width
            taken = f"vectors of {count} numbers" if count else "images"
            raise UserError(f"{domain.name} holds {held}, but the model takes {taken}.")

    def answers(self, domain: Domain) -> Iterator[tuple[Decision, np.ndarray]]:
        """Returns the answers and probabilities for a domain that is read, batch by batch."""
        self._check(domain)
        return self._answers(batching.domain_batches(domain, self.runtime.about), domain)

    def pooled_answers(self, domain: Domain) -> Iterator[tuple[np.ndarray, Decision]]:
        """Yields the backbone's vectors with the answers, for a model that has a reference."""
        self._check(domain)
        if domain.paths is None and not domain.is_vectors:  # The signature takes files alone.
            batches = batching.image_batches(domain.array)
        else:
            batches = batching.domain_batches(domain, self.runtime.about)
        for outputs in self._outputs((("monitor", batch) for _, batch in batches), domain):
            yield outputs["pooled"], Decision(outputs["class_id"], outputs["confidence"])

    def _check(self, domain: Domain) -> None:
        self.check_kind(domain)
        used = self.runtime.about.used
        if used:
            warn_of_missing(domain, used)
        else:
            refuse_missing(domain, "This model cannot fill them in. Do so, or train it anew.")

    def _answers(
        self, batches: Iterable[tuple[str, np.ndarray]], domain: Domain | None = None
    ) -> Iterator[tuple[Decision, np.ndarray]]:
        for outputs in self._outputs(batches, domain):
            probabilities = outputs["probabilities"]
            if "confidence" in outputs:
                yield Decision(outputs["class_id"], outputs["confidence"]), probabilities
            else:  # An export of format 1.
                yield decide(probabilities).numpy(), probabilities

    def _outputs(
        self, batches: Iterable[tuple[str, np.ndarray]], domain: Domain | None
    ) -> Iterator[dict[str, np.ndarray]]:
        done = 0
        for signature, batch in batches:
            try:
                outputs = self.runtime.run(signature, batch)
            except tf.errors.InvalidArgumentError as error:
                refuse_undecodable(domain.paths[done:] if domain and domain.paths else ())
                for at, content in enumerate(batch if batch.dtype == object else (), done):
                    if not decodes(content):
                        raise UserError(f"Example {at} is damaged inside.") from error
                raise
            yield outputs
            done += len(batch)


def _is_empty(examples: Any) -> bool:
    if isinstance(examples, list | tuple):
        return not examples
    return tuple(getattr(examples, "shape", ()))[:1] == (0,)
