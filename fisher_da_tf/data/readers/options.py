"""How a domain is to be read. Every command reads through these same options."""

import dataclasses
from collections.abc import Collection, Sequence


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `read_domain`.

    Attributes:
        label_column: The column of a table, or the feature of a TFDS set, that holds the labels.
        ignore_columns: Columns that are neither features nor classes.
        skip_unreadable: Whether to leave out unreadable images with a warning, not an error.
        columns: The source's column names, to which a table is matched.
        unused: Those among them that have no effect, and so may be absent or hold anything.
        expects_images: Whether the model takes images, if that is known. It settles whether a
            column of ids stands for files.
    """

    label_column: str = "label"
    ignore_columns: Sequence[str] = ()
    skip_unreadable: bool = False
    columns: Sequence[str] | None = None
    unused: Collection[str] = ()
    expects_images: bool | None = None
