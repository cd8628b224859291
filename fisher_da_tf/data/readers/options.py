"""How a domain is to be read. Every command reads through these same options."""

import dataclasses
import enum
from collections.abc import Collection, Mapping, Sequence

from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.data.readers.text_files import column_key

COLUMN_TYPES = ("number", "category", "boolean", "date", "date_dmy", "date_mdy", "text", "id")


class Preparation(enum.StrEnum):
    """How a table's columns become the vectors that a network takes."""

    NONE = "none"  # Its numbers stay as they are, as a user's own network expects them.
    NUMBERS = "numbers"  # They are screened and standardised, as a stored run's weights may expect.
    ALL = "all"  # Every type of column is encoded, and scaling is robust.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `read_domain`.

    Attributes:
        label_column: The column of a table, or the feature of a TFDS set, that holds the labels.
        ignore_columns: Columns that are neither features nor classes.
        column_types: Pairs of a column and one of `COLUMN_TYPES`. Other columns' types are
            inferred, unless `columns` is given: they then hold numbers.
        skip_unreadable: Whether to leave out unreadable images with a warning, not an error.
        columns: The source's column names, to which a table is matched.
        unused: Those among them that have no effect, and so may be absent or hold anything.
        expects_images: Whether the model takes images, if that is known. It settles whether a
            column of ids stands for files.
        preparation: What becomes of a table's columns.
        window: A model's window for deep pictures, if they are read for one.
        in_memory: Frames, arrays and `(X, y)` pairs, by the name that stands for each as a path.
    """

    label_column: str = "label"
    ignore_columns: Sequence[str] = ()
    column_types: Sequence[tuple[str, str]] = ()
    skip_unreadable: bool = False
    columns: Sequence[str] | None = None
    unused: Collection[str] = ()
    expects_images: bool | None = None
    preparation: Preparation = Preparation.ALL
    window: Window | None = None
    in_memory: Mapping[str, object] = dataclasses.field(default_factory=dict, compare=False)

    def says(self, name: str, kind: str) -> bool:
        """Whether `column_types` gives a column this type."""
        given = {(column_key(column), its_kind) for column, its_kind in self.column_types}
        return (column_key(name), kind) in given

    def matched_to(
        self, columns: Sequence[str] | None, types: Mapping[str, str], unused: Collection[str]
    ) -> "Reading":
        """Returns how to read a further table with these columns, of which some have `types`."""
        column_types = (*self.column_types, *types.items())
        return dataclasses.replace(self, columns=columns, column_types=column_types, unused=unused)
