"""Running a trained or exported model over new examples."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.decision import Decision, decide
from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.examples import UNLABELLED
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.evaluation.truth import Score, Truth
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.workflows.export import load_run
from fisher_da_tf.workflows.runs.predictions import write_predictions

_IMAGES_AT_ONCE, _VECTORS_AT_ONCE = 16, 1024


@dataclasses.dataclass(frozen=True)
class Predictor:
    """A run's model or an export, and how its input is read. Both run the same signatures."""

    model: Signatures | LoadedExport
    columns: list[str] | None
    label_column: str = "label"
    skip_unreadable: bool = False

    @classmethod
    def from_run(cls, workdir: str, **code: type) -> "Predictor":
        """Loads a run's model, with the user's `model_class` and `criterion` if it has any."""
        model, columns = load_run(workdir, **code)
        return cls(Signatures(model), columns)

    @classmethod
    def from_export(cls, export_dir: str) -> "Predictor":
        """Loads the newest version in a folder, or the version that the folder is."""
        model = LoadedExport(Path(export_dir).expanduser())
        return cls(model, model.columns)

    @property
    def answer_names(self) -> list[str]:
        """Each answer's name by its number. The last, at -1, is that of an unknown example."""
        return [*self.model.class_names, self.model.unknown_name or ""]

    def predict(self, spec: str, output: str) -> int:
        """Streams a CSV row for each example, in input order, and returns how many there were."""
        path = Path(output).expanduser()
        if path.exists() and not path.is_file():
            raise UserError(f"--output={output} is not a file. Give one, such as predictions.csv.")
        domain, _ = self._read(spec)
        inputs = itertools.chain([Path(spec).expanduser()], domain.paths or ())
        if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
            raise UserError(f"--output={output} would overwrite --input. Give another file.")
        write_predictions(path.resolve(), domain.ids, self._answers(domain), self.answer_names)
        return len(domain)

    def evaluate(self, spec: str) -> Score:
        """Returns the model's score on the examples that have labels."""
        domain, labels = self._read(spec)
        if labels is None:
            raise UserError(
                f"--input={spec} has no labels. Give a folder per class, a list of `path label` "
                "lines, an .npz with `y`, or a CSV whose label column is named by --label_column."
            )
        names = self.model.class_names
        wanted = match_classes(labels, names)
        if not (wanted >= 0).any():
            raise UserError(
                f"--input={spec} has none of the model's classes, such as {names[0]!r}. "
                "Name its classes as the source's were named."
            )
        rows = np.flatnonzero(wanted != UNLABELLED)
        classes = np.concatenate([batch.classes for batch in self._answers(domain.take(rows))])
        return Truth(wanted[rows], len(names)).score(classes)

    def _read(self, spec: str) -> tuple[Domain, Labels | None]:
        domain, labels = read_domain(
            spec,
            label_column=self.label_column,
            columns=self.columns or None,
            skip_unreadable=self.skip_unreadable,
        )
        width = domain.array.shape[1] if domain.array is not None and domain.is_vectors else None
        if width != self.model.vector_width:
            held, taken = (
                f"vectors of {count} numbers" if count else "images"
                for count in (width, self.model.vector_width)
            )
            raise UserError(f"--input={spec} holds {held}, but the model takes {taken}.")
        return domain, labels

    def _answers(self, domain: Domain) -> Iterator[Decision]:
        """Yields the answers batch by batch, with one batch in memory."""
        size = _VECTORS_AT_ONCE if domain.is_vectors else _IMAGES_AT_ONCE
        with progress_bar("Predicting", "example", total=len(domain), delay=2) as progress:
            for start in range(0, len(domain), size):
                try:
                    answers = self._run(domain, slice(start, start + size))
                except tf.errors.InvalidArgumentError:
                    refuse_undecodable((domain.paths or ())[start:])
                    raise
                yield answers
                progress.update(len(answers.classes))

    def _run(self, domain: Domain, rows: slice) -> Decision:
        if domain.paths is None:
            assert domain.array is not None
            name = "serving_default" if domain.is_vectors else "from_pixels"
            batch = domain.array[rows]
        else:
            name = "serving_default"
            batch = np.array([path.read_bytes() for path in domain.paths[rows]], object)
        outputs = self.model.run(name, batch)
        if "confidence" not in outputs:  # An export of format 1.
            return decide(outputs["probabilities"]).numpy()
        return Decision(outputs["class_id"], outputs["confidence"])
