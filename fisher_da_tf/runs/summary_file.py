"""A run's `summary.npz`, which lets a later run do without its sources."""

import dataclasses
import hashlib
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.adaptation.source_summary import SourceSummary
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.data.domain import Labels, SyntheticSource
from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.errors import UserError
from fisher_da_tf.named_arrays import group, grouped


class Network(NamedTuple):
    """What a saved model does not say of the backbone that made a summary's vectors."""

    identity: str
    prefers_xla: bool
    fingerprint: str

    @classmethod
    def of(cls, backbone: Backbone) -> "Network":
        """Describes a backbone with its weights of the moment."""
        whole = backbone.fingerprint(len(backbone.stages))
        return cls(backbone.identity, backbone.prefers_xla, whole)


class Summarized(NamedTuple):
    """One source: its name, the classes that its labels number, its summary, and any window."""

    name: str
    class_names: Sequence[str]
    summary: SourceSummary
    window: Window | None = None


@dataclasses.dataclass(frozen=True)
class SummaryFile:
    """All that a later run needs in the place of this run's sources.

    Attributes:
        class_names: The run's classes, in its order.
        columns: A table's column names, if it has any.
        network: The backbone that made the vectors of images. A table's are its own rows.
        unused: The columns that the run left out, which hold zeros here.
        encoding: The JSON of the `TableEncoder` that made a table's vectors, if one did.
    """

    sources: Sequence[Summarized]
    class_names: Sequence[str]
    columns: Sequence[str] | None
    network: Network | None
    unused: Sequence[str] = ()
    encoding: str | None = None

    @property
    def types(self) -> dict[str, str]:
        """The type of each column that holds no numbers."""
        types = json.loads(self.encoding)["types"] if self.encoding else {}
        return {name: kind for name, kind in types.items() if kind != "number"}

    def write(self, path: Path) -> None:
        """Writes plain arrays, whole or not at all."""
        named = [(source.name, source.class_names) for source in self.sources]
        about = json.dumps([named, self.class_names, self.columns, self.network, self.unused])
        arrays = {"about": np.frombuffer(about.encode(), "uint8")}
        if self.encoding:
            arrays["encoding"] = np.frombuffer(self.encoding.encode(), "uint8")
        for index, source in enumerate(self.sources):
            arrays |= grouped(str(index), vars(source.summary))
            if source.window:
                arrays[f"window_{index}"] = np.array(source.window)
        with files.atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)

    @classmethod
    def read(cls, path: Path) -> "SummaryFile":
        """Undoes `write`."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            named, class_names, columns, network, unused = json.loads(arrays["about"].tobytes())
            sources = []
            for index, (name, names) in enumerate(named):
                summary = SourceSummary(**group(arrays, str(index)))
                bounds = arrays.get(f"window_{index}")
                window = None if bounds is None else Window(*bounds.tolist())
                sources.append(Summarized(name, names, summary, window))
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is damaged. Run its command again, which writes it anew, or give the "
                "source's own data."
            ) from error
        encoding = arrays["encoding"].tobytes().decode() if "encoding" in arrays else None
        return cls(sources, class_names, columns, network and Network(*network), unused, encoding)

    def synthetic_source(self, source: Summarized, name: str) -> tuple[SyntheticSource, Labels]:
        """Returns synthetic examples of one of the sources, as a domain called `name`."""
        vectors, labels = source.summary.sample()
        digest = hashlib.sha256(source.summary.prototypes.tobytes()).hexdigest()
        ids = [f"{digest}:{row}" for row in range(len(labels))]
        columns = None if self.columns is None else tuple(self.columns)
        idle = dict.fromkeys(self.unused, "was left out of the earlier run")
        domain = SyntheticSource(
            name=name,
            ids=ids,
            array=vectors,
            columns=columns,
            idle=idle,
            types=self.types,
            encoding=self.encoding,
            window=source.window,
            of_images=self.network is not None,
        )
        return domain, Labels(name, tuple(source.class_names[label] for label in labels))
