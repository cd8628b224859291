"""Reading and writing configs as YAML."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import yaml

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import format_1, parsers
from fisher_da_tf.runs.config import FORMAT_VERSION, Config
from fisher_da_tf.runs.yaml_files import read_mapping

_VERSION_KEY = "format_version"
_PACKAGE = Path(__file__).parents[2]
# A wheel holds the configs inside the package, and a checkout holds them beside it.
_SHIPPED = [*_PACKAGE.glob("configs/*.yaml")] or [*_PACKAGE.parent.glob("configs/*.yaml")]
NAMED_CONFIGS = {path.stem: path for path in sorted(_SHIPPED)}


def load_config(
    name_or_file: str = "fast",
    overrides: Mapping[str, object] | None = None,
    defaults_version: int = FORMAT_VERSION,
    inherited: Mapping[str, object] | None = None,
) -> Config:
    """Returns a named config or a file's, with `overrides` on top.

    The rest are the defaults of the format that the file names. One that names none and holds
    every key of format 1 was written in it, and any other takes those of `defaults_version`.
    `inherited` values come between those defaults and the file.
    """
    path = NAMED_CONFIGS.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        raise UserError(
            f"--config={name_or_file} is neither a file nor one of {', '.join(NAMED_CONFIGS)}."
        )
    lines, overrides = read_mapping(path), dict(overrides or {})
    if format_1.DEFAULTS.keys() <= lines.keys() or format_1.DEFAULTS.keys() <= overrides.keys():
        defaults_version = 1
    written = lines.pop(_VERSION_KEY, (0, defaults_version))[1]
    version = parsers.as_text(overrides.pop(_VERSION_KEY, written))
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise UserError(
            f"{path} has {_VERSION_KEY}: {version}, and this release reads 1 to {FORMAT_VERSION}. "
            "Upgrade fisher-da-tf, or remove the line."
        )
    config = Config()
    if version == "1":
        config = config.updated(format_1.DEFAULTS | format_1.LATER)
        if name_or_file in format_1.NAMED:
            config, lines = config.updated(format_1.NAMED[name_or_file]), {}
    config = config.updated(inherited or {})
    for name, (line, value) in lines.items():
        config = config.updated({name: value}, f"{path}, line {line}")
    return config.updated(overrides)


def save_config(config: Config, path: Path) -> None:
    """Writes every setting but the run's folder, so that the file can start another run."""
    values = {_VERSION_KEY: FORMAT_VERSION} | {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in dataclasses.asdict(config).items()
        if name != "workdir"
    }
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    files.write_text(path, text)
