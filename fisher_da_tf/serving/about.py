"""What goes with a model beside its graph: the names of its classes and of its columns."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from fisher_da_tf import files
from fisher_da_tf.core import workarounds
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.inputs import least_side

_CLASS_NAMES, _COLUMNS, _UNKNOWN_NAME = "class_names.txt", "columns.txt", "unknown_name.txt"
_READING = "reading.json"


@dataclasses.dataclass(frozen=True)
class About:
    """All that it takes to read a model's input and to name its answers.

    Attributes:
        class_names: The K labels.
        unknown_name: The label of an example of none of the classes, if the model has one.
        columns: The names of a vector's D columns, if they are known.
        used: The indices of those that have an effect, if the model fills in missing values.
        class_numbers: The class that each number stood for, if the source was a numbered list.
        least_side: The side down to which a JPEG is reduced as it is decoded, if it is.
    """

    class_names: Sequence[str]
    unknown_name: str | None = None
    columns: Sequence[str] | None = None
    used: Sequence[int] | None = None
    class_numbers: Mapping[str, str] | None = None
    least_side: int | None = None

    @classmethod
    def of(
        cls,
        model: FisherDA,
        columns: Sequence[str] | None = None,
        class_numbers: Mapping[str, str] | None = None,
    ) -> "About":
        """Describes a model. A folder's name need not be valid UTF-8, but these names are."""
        gate, layers = model.unknown_gate, workarounds.all_layers(model.backbone)
        used = next((sorted(x.used) for x in layers if isinstance(x, ColumnScaling)), None)
        names, unknown = [*map(as_written, model.class_names)], gate and as_written(gate.answer)
        columns = None if columns is None else [*columns]
        return cls(
            names, unknown or None, columns or None, used, class_numbers or None, least_side(model)
        )

    @classmethod
    def read(cls, folder: Path) -> "About":
        """Undoes `write`."""

        def lines(name: str) -> list[str]:
            return (folder / name).read_text("utf-8").removesuffix("\n").split("\n")

        return cls(
            lines(_CLASS_NAMES),
            lines(_UNKNOWN_NAME)[0] if (folder / _UNKNOWN_NAME).exists() else None,
            lines(_COLUMNS) if (folder / _COLUMNS).exists() else None,
            **json.loads((folder / _READING).read_bytes()) if (folder / _READING).exists() else {},
        )

    def write(self, folder: Path) -> list[Path]:
        """Writes each list that there is, a name to a line, and returns the files."""
        unknown = [self.unknown_name] if self.unknown_name else None
        lists = {_CLASS_NAMES: self.class_names, _COLUMNS: self.columns, _UNKNOWN_NAME: unknown}
        texts = {}
        for file, names in lists.items():
            if broken := [name for name in names or () if "\n" in name or "\r" in name]:
                raise UserError(f"{broken[0]!r} cannot be a line of {file}. Remove its break.")
            texts[file] = "".join(f"{name}\n" for name in names or ())
        reading = {
            "used": self.used,
            "class_numbers": self.class_numbers,
            "least_side": self.least_side,
        }
        texts[_READING] = json.dumps(reading) if any(reading.values()) else ""
        for file, text in texts.items():
            if text:
                files.write_text(folder / file, text)
            else:  # It would be an earlier export's.
                (folder / file).unlink(missing_ok=True)
        return [folder / file for file, text in texts.items() if text]

    @property
    def answer_names(self) -> list[str]:
        """Each answer's name by its number. The last, at -1, is that of an unknown example."""
        return [*self.class_names, self.unknown_name or ""]

    def matched(self, reading: Reading) -> Reading:
        """Returns the options that read a table as the model takes it."""
        unused = set()
        if self.columns and self.used:
            unused = set(self.columns) - {self.columns[at] for at in self.used}
        return dataclasses.replace(reading, columns=self.columns, unused=unused)
