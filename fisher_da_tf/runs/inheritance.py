"""What a run takes over from earlier runs that stand in for its source."""

from collections.abc import Mapping
from pathlib import Path

from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import REPLACED_FOR_TABLES
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import command

_INHERITED = ("backbone", "pooling", "views")  # All that decides an example's vector.


def as_run(spec: str) -> RunFolder | None:
    """Returns the run that a source names, if it names one."""
    if parsers.exists(spec) and Path(spec).expanduser().is_dir():
        folder = RunFolder(spec)
        if folder.marker.is_file() and folder.config.is_file():
            return folder
    return None


def inherited_settings(source: str) -> dict[str, str]:
    """Returns the settings that the runs among `--source` fix, which must agree."""
    found: dict[str, str] = {}
    for folder in filter(None, map(as_run, parsers.paths(source))):
        folder.read_marker()  # It refuses a run of a newer format.
        settings = load_config(str(folder.config)).with_full_paths().as_text()
        if settings["classes"]:
            again = command("train", {"config": folder.config, "target": "NEW", "workdir": "RUN"})
            raise UserError(
                f"{folder.path} started from class names, and has no source to pass on. To use its "
                f"names on other images:\n  {again}"
            )
        settings["backbone"] = settings["student"] or settings["backbone"]
        for name in _INHERITED:
            if found.setdefault(name, settings[name]) != settings[name]:
                raise UserError(
                    f"{folder.path} has --{name}={settings[name]}, and another run in --source has "
                    f"--{name}={found[name]}. Give runs that share their backbone."
                )
    return found


def inherited_reading(source: str) -> dict[str, str]:
    """Returns how the first run among `--source` found its labels, unless a flag says otherwise."""
    for folder in filter(None, map(as_run, parsers.paths(source))):
        return {"label_column": load_config(str(folder.config)).label_column}
    return {}


def check_inherited(inherited: Mapping[str, str], settings: Mapping[str, str]) -> None:
    """Refuses settings that ask for another backbone than the inherited one."""
    for name, value in inherited.items():
        gives_way = value == "mlp" and settings[name] in REPLACED_FOR_TABLES
        if settings[name] != value and not gives_way:
            raise UserError(
                f"The run in --source was made with --{name}={value}, so it cannot be used with "
                f"--{name}={settings[name]}. Leave that out of the flags and the --config, or "
                "give the source's own data."
            )
