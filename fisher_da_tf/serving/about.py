"""A model's metadata: the names of its classes and columns, and the files that hold them."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from fisher_da_tf import files
from fisher_da_tf.core import workarounds
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.views import SQUASHING, Resizing
from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.inputs import least_side, views_of, window_of

CLASS_NAMES_FILE = "class_names.txt"
COLUMNS_FILE = "columns.txt"
UNKNOWN_NAME_FILE = "unknown_name.txt"
READING_FILE = "reading.json"
ENCODING_FILE = "encoding.json"
REFERENCE_FILE = "reference.json"
METADATA_FILES = (
    CLASS_NAMES_FILE,
    COLUMNS_FILE,
    UNKNOWN_NAME_FILE,
    READING_FILE,
    ENCODING_FILE,
    REFERENCE_FILE,
)

_READING_KEYS = (
    "used",
    "class_numbers",
    "least_side",
    "id_column",
    "window",
    "resizing",
    "accept_above",
)


@dataclasses.dataclass(frozen=True)
class About:
    """The metadata that is needed to read a model's input and to name its predictions.

    Attributes:
        class_names: The K labels.
        unknown_name: The label of an example of none of the classes, if the model has one.
        columns: The names of a table's columns, if they are known.
        used: The indices of the columns that the model uses, if it fills in missing values.
        class_numbers: The class that each number stood for, if the source was a numbered list.
        least_side: The shortest side at which a JPEG may be decoded, if it may be reduced.
        id_column: The column that identified the rows of the run's target, if one did.
        encoding: The JSON of the `TableEncoder`, if the model takes raw cells by name.
        window: What brings deep pictures to 8 bits, if the model was trained on any.
        resizing: How an image is brought to the model's size, unless it is squashed bilinearly.
        accept_above: The confidence above which an answer is accepted, if the model has one.
        reference: The JSON that `monitor` compares a batch with, if the model is a run's.
    """

    class_names: Sequence[str]
    unknown_name: str | None = None
    columns: Sequence[str] | None = None
    used: Sequence[int] | None = None
    class_numbers: Mapping[str, str] | None = None
    least_side: int | None = None
    id_column: str | None = None
    encoding: str | None = None
    window: Window | None = None
    resizing: Resizing | None = None
    accept_above: float | None = None
    reference: str | None = None

    @classmethod
    def of(
        cls,
        model: FisherDA,
        columns: Sequence[str] | None = None,
        class_numbers: Mapping[str, str] | None = None,
    ) -> "About":
        """Returns a model's metadata, with names in valid UTF-8, which a folder's need not be."""
        unknown_name = None
        if model.unknown_gate:
            unknown_name = as_written(model.unknown_gate.answer)
        if columns is not None:
            columns = list(columns)
        used = _used_columns(model)
        encoder = model.table_encoder
        if encoder:
            columns = list(json.loads(encoder.encoding)["types"])
            used = sorted(map(columns.index, encoder.dtypes))
        views = views_of(model)
        return cls(
            class_names=[as_written(name) for name in model.class_names],
            unknown_name=unknown_name or None,
            columns=columns or None,
            used=used,
            class_numbers=class_numbers or None,
            least_side=least_side(model),
            encoding=encoder.encoding if encoder else None,
            window=window_of(model),
            resizing=views.resizing if views and views.resizing != SQUASHING else None,
            accept_above=getattr(model.confidence_calibration, "accept_above", None),
        )

    @classmethod
    def read(cls, folder: Path) -> "About":
        """Reads the files that `write` left in a folder."""
        fields = {}
        if (folder / READING_FILE).exists():
            fields = json.loads((folder / READING_FILE).read_bytes())
        if "window" in fields:
            fields["window"] = Window(*fields["window"])
        if "resizing" in fields:
            fields["resizing"] = Resizing(*fields["resizing"])
        if (folder / UNKNOWN_NAME_FILE).exists():
            fields["unknown_name"] = read_names(folder / UNKNOWN_NAME_FILE)[0]
        if (folder / COLUMNS_FILE).exists():
            fields["columns"] = read_names(folder / COLUMNS_FILE)
        if (folder / ENCODING_FILE).exists():
            fields["encoding"] = (folder / ENCODING_FILE).read_text("utf-8")
        if (folder / REFERENCE_FILE).exists():
            fields["reference"] = (folder / REFERENCE_FILE).read_text("utf-8", errors="replace")
        return cls(read_names(folder / CLASS_NAMES_FILE), **fields)

    def texts(self) -> dict[str, str]:
        """Returns the content of each of `METADATA_FILES` that this model needs, by file name."""
        texts = {CLASS_NAMES_FILE: _as_lines(self.class_names, CLASS_NAMES_FILE)}
        if self.columns:
            texts[COLUMNS_FILE] = _as_lines(self.columns, COLUMNS_FILE)
        if self.unknown_name:
            texts[UNKNOWN_NAME_FILE] = _as_lines([self.unknown_name], UNKNOWN_NAME_FILE)
        if self.encoding:
            texts[ENCODING_FILE] = self.encoding
        if self.reference:
            texts[REFERENCE_FILE] = self.reference
        reading = {key: getattr(self, key) for key in _READING_KEYS}
        for key in ("window", "resizing", "accept_above"):
            if reading[key] is None:
                del reading[key]
        if any(value is not None for value in reading.values()):
            texts[READING_FILE] = json.dumps(reading)
        return texts

    def write(self, folder: Path) -> list[Path]:
        """Writes the files of `texts`, and returns their paths."""
        paths = []
        for file_name, text in self.texts().items():
            files.write_text(folder / file_name, text)
            paths.append(folder / file_name)
        return paths

    @property
    def answer_names(self) -> list[str]:
        """The label of each class number. The last, at -1, is that of an unknown example."""
        return [*self.class_names, self.unknown_name or ""]

    @property
    def used_columns(self) -> list[str]:
        """The names of the columns that the model uses, if they are known."""
        columns = self.columns or []
        return [columns[index] for index in self.used] if columns and self.used else list(columns)

    def matched(self, reading: Reading) -> Reading:
        """Returns the options that read a table's columns, or deep pictures, as the model does."""
        unused = set(self.columns or ()) - set(self.used_columns)
        types = json.loads(self.encoding)["types"] if self.encoding else {}
        types = {name: kind for name, kind in types.items() if kind != "number"}
        if self.id_column and self.id_column not in (self.columns or ()):
            types[self.id_column] = "id"
        # The model has settled the types.
        reading = dataclasses.replace(reading, column_types=(), window=self.window)
        return reading.matched_to(self.columns, types, unused)


def read_names(path: Path) -> list[str]:
    """Reads a file with a name on each line."""
    text = path.read_text("utf-8", errors="replace")
    return text.removesuffix("\n").split("\n")


def is_reading_text(text: str) -> bool:
    """Whether a text has the form in which `About` writes `READING_FILE`."""
    try:
        reading = json.loads(text)
    except ValueError:
        return False
    return isinstance(reading, dict) and "used" in reading and reading.keys() <= set(_READING_KEYS)


def _as_lines(names: Sequence[str], file_name: str) -> str:
    for name in names:
        if "\n" in name or "\r" in name:
            raise UserError(f"{name!r} cannot be a line of {file_name}. Remove its line break.")
    return "".join(f"{name}\n" for name in names)


def _used_columns(model: FisherDA) -> list[int] | None:
    for layer in workarounds.all_layers(model.backbone):
        if isinstance(layer, ColumnScaling):
            return sorted(layer.used)
    return None
