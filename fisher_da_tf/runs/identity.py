"""What a run cannot change once it has begun."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.runs.config import DATA_SETTINGS, Config

# These may change when a run goes on. The data are known by their content, not their path.
_FREE_SETTINGS = (
    *DATA_SETTINGS,
    "workdir",
    "min_accuracy",
    "accept_precision",
    "steps",
    "refine_steps",
    "student_steps",
    "patience",
    "precision",
    "strategy",
    "cpu_replicas",
    "cache_dir",
)


@dataclasses.dataclass(frozen=True)
class Identity:
    """Tells one run from another.

    Attributes:
        settings: The fixed settings, and the names of the user's classes by flag, as text.
        data: The fingerprint of the task.
        backbones: A digest of each pretrained backbone's weights, by flag, where it is known.
    """

    settings: Mapping[str, str]
    data: str
    backbones: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, code: Mapping[str, str], data: str) -> "Identity":
        """Returns the identity of a run that is about to begin or go on."""
        fixed = fixed_settings(config.as_text())
        # Like the data, a backbone's file may move, but not change.
        for name in ("backbone", "student"):
            path = Path(fixed[name]).expanduser()
            if path.suffix == ".keras" and path.is_file():
                fixed[name] = f"a file with SHA-256 {files.digest(path)[:16]}"
        return cls(fixed | dict(code), data)

    @classmethod
    def from_marker(cls, marker: Mapping[str, Any]) -> "Identity":
        """Returns the identity in a `run.json`."""
        return cls(fixed_settings(marker["settings"]), marker["data"], marker["backbones"])

    def changes_to(self, other: "Identity") -> list[str]:
        """Says what `other` has changed."""
        changes = []
        for name in {**self.settings, **other.settings}:
            old = self.settings.get(name)
            new = other.settings.get(name)
            if old != new:
                changes.append(f"--{name} was {old or 'none'}, not {new or 'none'}")
        if self.data != other.data:
            changes.append(
                "--source or --target held other examples, or --target_labels other teach rows"
            )
        for name in self.backbones.keys() & other.backbones.keys():
            if self.backbones[name] != other.backbones[name]:
                changes.append(f"--{name} had other weights")
        return changes


def fixed_settings(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns those of `settings` that a run cannot change."""
    return {name: text for name, text in settings.items() if name not in _FREE_SETTINGS}
