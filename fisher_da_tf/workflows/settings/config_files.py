"""Reading and writing configs as YAML."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import yaml

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.workflows.settings import format_1, parsers
from fisher_da_tf.workflows.settings.config import FORMAT_VERSION, Config

MAX_CONFIG_BYTES = 64 * 1024

_VERSION_KEY = "format_version"
_PACKAGE = Path(__file__).parents[2]
# A wheel holds the configs inside the package, and a checkout holds them beside it.
_SHIPPED = [*_PACKAGE.glob("configs/*.yaml")] or [*_PACKAGE.parent.glob("configs/*.yaml")]
NAMED_CONFIGS = {path.stem: path for path in sorted(_SHIPPED)}


def load_config(
    name_or_file: str = "fast",
    overrides: Mapping[str, object] | None = None,
    defaults_version: int = FORMAT_VERSION,
) -> Config:
    """Returns a named config or a file's, with `overrides` on top.

    The rest are the defaults of the format that the file names. One that names none and holds
    every key of format 1 was written in it, and any other takes those of `defaults_version`.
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


def read_mapping(path: Path) -> dict[str, tuple[int, str | list[str]]]:
    """Returns each key's line and its value as written, as text or a list of texts.

    YAML's own types are not used: they read `1e-3` as text, `010` as 8 and `no` as false.
    """
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is larger than {MAX_CONFIG_BYTES // 1024} KB: it is no config.")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise UserError(f"{path} is not valid YAML in UTF-8: {problem}") from error
    if root is None or root.tag.endswith(":null"):
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise UserError(f"{path} must hold lines of the form `setting: value`.")
    values: dict[str, tuple[int, str | list[str]]] = {}
    for key, node in root.value:
        line = key.start_mark.line + 1
        is_list = isinstance(node, yaml.SequenceNode)
        items = node.value if is_list else [node]
        if not all(_is_plain(item) for item in (key, *items)):
            raise UserError(f"{path}, line {line}: a setting takes one plain value or a list.")
        if key.value in values:
            raise UserError(f"{path}, line {line}: {key.value} is set twice. Keep one.")
        texts = ["" if item.tag.endswith(":null") else item.value for item in items]
        values[key.value] = line, texts if is_list else texts[0]
    return values


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag in yaml.SafeLoader.yaml_constructors
