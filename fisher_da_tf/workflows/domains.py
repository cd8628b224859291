"""Reading a run's two domains, and putting the target's labels out of training's reach."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.classes import match_classes, source_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.workflows.settings.config import Config


@dataclasses.dataclass(frozen=True, eq=False)
class Domains:
    """All that training may know of the data.

    Examples are ordered by their content. The order in which they were given follows their
    folders or a list, and so could carry the target's labels into training.

    Attributes:
        input_order: [N], the row of `target` for each example in the order it was given.
    """

    source: Domain
    source_keys: np.ndarray
    source_labels: np.ndarray
    class_names: tuple[str, ...]
    target: Domain
    target_keys: np.ndarray
    input_order: np.ndarray

    def fingerprint(self) -> str:
        """Returns a digest of the examples, the source's labels and the class names."""
        arrays = (self.source_keys, self.source_labels.astype("<i4"), self.target_keys)
        parts = [repr(self.class_names).encode(), *(array.tobytes() for array in arrays)]
        return hashlib.sha256(b"\n".join(parts)).hexdigest()

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Domains":
        """Returns some rows of each domain."""
        return Domains(
            self.source.take(source_rows),
            self.source_keys[source_rows],
            self.source_labels[source_rows],
            self.class_names,
            self.target.take(target_rows),
            self.target_keys[target_rows],
            np.arange(len(target_rows)),
        )


def read_domains(config: Config) -> tuple[Domains, np.ndarray | None]:
    """Returns the domains and, apart, the target's class ids in their order, if it has labels."""
    source, source_labels = read_spec(config.source, config)
    class_names, source_ids = source_classes(source_labels, source.name)
    target, target_labels = read_spec(config.target, config, source.columns)
    _check_alike(source, target)
    source_keys, target_keys = content_keys(source), content_keys(target)
    source_order = np.lexsort((source_ids, source_keys))
    target_order = np.argsort(target_keys, kind="stable")
    domains = Domains(
        source, source_keys, source_ids, class_names, target, target_keys, target_order
    )
    domains = dataclasses.replace(
        domains.subset(source_order, target_order), input_order=np.argsort(target_order)
    )
    if target_labels is None:
        return domains, None
    target_ids = match_classes(target_labels, class_names, source_labels)[target_order]
    return domains, target_ids if (target_ids >= 0).any() else None


def read_spec(
    spec: str, config: Config, columns: tuple[str, ...] | None = None
) -> tuple[Domain, Labels | None]:
    """Reads one domain as `config` says, or builds one of the demo's."""
    if spec.startswith("demo:"):
        from fisher_da_tf.data.readers import demo  # Only the demo needs scikit-learn this early.

        if spec in demo.DEMO_DOMAINS:
            return demo.read_demo(spec)
    return read_domain(
        spec,
        label_column=config.label_column,
        columns=columns,
        skip_unreadable=config.skip_unreadable,
    )


def with_full_paths(config: Config) -> Config:
    """Returns `config` with its files' paths in full, so that it works from any folder."""
    paths = {name: Path(getattr(config, name)).expanduser() for name in ("source", "target")}
    if config.backbone.endswith(".keras") or "/" in config.backbone:
        paths["backbone"] = Path(config.backbone).expanduser()
    return config.updated({name: path.absolute() for name, path in paths.items() if path.exists()})


def _check_alike(source: Domain, target: Domain) -> None:
    kinds = [
        f"vectors of {domain.array.shape[1]} numbers"
        if domain.array is not None and domain.is_vectors
        else "images"
        for domain in (source, target)
    ]
    if kinds[0] != kinds[1]:
        raise UserError(
            f"{source.name} holds {kinds[0]}, but {target.name} holds {kinds[1]}. "
            "--source and --target must hold the same kind of data."
        )
