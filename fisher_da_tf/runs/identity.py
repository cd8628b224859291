"""What a run cannot change once it has begun."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.runs import format_1
from fisher_da_tf.runs.config import DATA_SETTINGS, Config

# These may change when a run goes on. The data are known by their content, not their path.
_FREE_SETTINGS = {
    *DATA_SETTINGS,
    *(
        "workdir",
        "steps",
        "refine_steps",
        "student_steps",
        "patience",
        "calibrate",
        "precision",
        "strategy",
        "cpu_replicas",
        "cache_dir",
    ),
}


@dataclasses.dataclass(frozen=True)
class Identity:
    """Tells one run from another.

    Attributes:
        settings: The fixed settings, and the names of the user's classes by flag, as text.
        data: The fingerprint of the task.
    """

    settings: Mapping[str, str]
    data: str

    @classmethod
    def of(cls, config: Config, code: Mapping[str, str], data: str) -> "Identity":
        """Returns the identity of a run that is about to begin or go on."""
        fixed = _fixed(config.as_text())
        # Like the data, a backbone's file may move, but not change.
        for name in ("backbone", "student"):
            path = Path(fixed[name]).expanduser()
            if path.suffix == ".keras" and path.is_file():
                fixed[name] = f"a file with SHA-256 {files.digest(path)[:16]}"
        return cls(fixed | dict(code), data)

    @classmethod
    def from_marker(cls, marker: Mapping[str, Any]) -> "Identity":
        """Returns the identity in a `run.json` of any format."""
        later = Config().updated(format_1.LATER).as_text()
        stored = {name: later[name] for name in format_1.LATER} | marker["settings"]
        return cls(_fixed(stored), marker["data"])

    def changes_to(self, other: "Identity") -> list[str]:
        """Says what `other` has changed."""
        old, new = self.settings, other.settings
        changes = [
            f"--{name} was {old.get(name) or 'none'}, not {new.get(name) or 'none'}"
            for name in {**old, **new}
            if old.get(name) != new.get(name)
        ]
        return changes + [
            "--source or --target held other examples, or --target_labels other teach rows"
        ] * (self.data != other.data)


def _fixed(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in settings.items() if name not in _FREE_SETTINGS}
