"""Running a trained or exported model over new examples."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.workflows.domains import read_spec
from fisher_da_tf.workflows.export import load_run
from fisher_da_tf.workflows.runs.predictions import write_predictions_csv
from fisher_da_tf.workflows.settings.config import Config

_IMAGES_AT_ONCE, _VECTORS_AT_ONCE = 16, 1024


@dataclasses.dataclass(frozen=True)
class Score:
    """How many examples of one class were scored, and how many of them were right."""

    right: int
    count: int


@dataclasses.dataclass(frozen=True)
class Predictor:
    """A run's model or an export, and how its input is read. Both run the same signatures."""

    model: Signatures | LoadedExport
    columns: list[str] | None
    label_column: str = Config.label_column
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

    def predict(self, spec: str, output: str) -> int:
        """Streams a CSV row for each example, in input order, and returns how many there were."""
        path = Path(output).expanduser()
        if path.exists() and not path.is_file():
            raise UserError(f"--output={output} is not a file. Give one, such as predictions.csv.")
        domain, _ = self._read(spec)
        inputs = itertools.chain([Path(spec).expanduser()], domain.paths or ())
        if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
            raise UserError(f"--output={output} would overwrite --input. Give another file.")
        probabilities = self._probabilities(domain)
        write_predictions_csv(path.resolve(), domain.ids, probabilities, self.model.class_names)
        return len(domain)

    def evaluate(self, spec: str) -> dict[str, Score]:
        """Returns the score of each of the model's classes that a labelled set holds."""
        domain, labels = self._read(spec)
        if labels is None:
            raise UserError(
                f"--input={spec} has no labels. Give a folder per class, a list of `path label` "
                "lines, an .npz with `y`, or a CSV whose label column is named by --label_column."
            )
        names = self.model.class_names
        wanted = match_classes(labels, names)
        known = np.flatnonzero(wanted >= 0)
        if not known.size:
            raise UserError(
                f"--input={spec} has none of the model's classes, such as {names[0]!r}. "
                "Name its classes as the source's were named."
            )
        pairs = zip(wanted[known], self._probabilities(domain.take(known)), strict=True)
        tally = collections.Counter((int(label), bool(label == p.argmax())) for label, p in pairs)
        return {
            name: Score(tally[index, True], count)
            for index, name in enumerate(names)
            if (count := tally[index, True] + tally[index, False])
        }

    def _read(self, spec: str) -> tuple[Domain, Labels | None]:
        config = Config(label_column=self.label_column, skip_unreadable=self.skip_unreadable)
        domain, labels = read_spec(spec, config, tuple(self.columns) if self.columns else None)
        width = domain.array.shape[1] if domain.array is not None and domain.is_vectors else None
        if width != self.model.vector_width:
            held, taken = (
                f"vectors of {count} numbers" if count else "images"
                for count in (width, self.model.vector_width)
            )
            raise UserError(f"--input={spec} holds {held}, but the model takes {taken}.")
        return domain, labels

    def _probabilities(self, domain: Domain) -> Iterator[np.ndarray]:
        """Yields each example's probabilities [K], with one batch in memory."""
        size = _VECTORS_AT_ONCE if domain.is_vectors else _IMAGES_AT_ONCE
        with progress_bar("Predicting", "example", total=len(domain), delay=2) as progress:
            for start in range(0, len(domain), size):
                try:
                    probabilities = self._run(domain, slice(start, start + size))
                except tf.errors.InvalidArgumentError:
                    refuse_undecodable((domain.paths or ())[start:])
                    raise
                yield from probabilities
                progress.update(len(probabilities))

    def _run(self, domain: Domain, rows: slice) -> np.ndarray:
        if domain.paths is None:
            assert domain.array is not None
            name = "serving_default" if domain.is_vectors else "from_pixels"
            batch = domain.array[rows]
        else:
            name = "serving_default"
            batch = np.array([path.read_bytes() for path in domain.paths[rows]], object)
        return self.model.run(name, batch)["probabilities"]
