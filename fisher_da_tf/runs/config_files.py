"""Reading and writing configs as YAML."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import SETTINGS, Config
from fisher_da_tf.runs.migrate import FORMAT_VERSION, migrate_config
from fisher_da_tf.runs.yaml_files import read_mapping

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package, and a checkout holds them beside it.
_SHIPPED = [*_PACKAGE.glob("configs/*.yaml")] or [*_PACKAGE.parent.glob("configs/*.yaml")]
NAMED_CONFIGS = {path.stem: path for path in sorted(_SHIPPED)}
DEFAULT_CONFIG = "accurate"


def load_config(
    name_or_file: str = DEFAULT_CONFIG,
    overrides: Mapping[str, object] | None = None,
    defaults: Mapping[str, object] | None = None,
) -> Config:
    """Returns a named config or a file's.

    Args:
        name_or_file: One of `NAMED_CONFIGS`, or a YAML file.
        overrides: Settings that win over the file's, such as flags.
        defaults: Settings that the file's win over, such as those of a stored run.
    """
    path = NAMED_CONFIGS.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        raise UserError(
            f"--config={name_or_file} is neither a file nor one of {', '.join(NAMED_CONFIGS)}."
        )
    config = Config().updated(defaults or {})
    lines = read_mapping(path)
    values = {name: value for name, (_, value) in lines.items()}
    for name, value in migrate_config(values, str(path)).items():
        line, _ = lines[name]
        config = config.updated({name: value}, f"{path}, line {line}")
    # A program may pass a stored config's content as keyword arguments.
    overrides = migrate_config(overrides or {}, "The call")
    asked = config.updated(overrides)
    has_our_weight = name_or_file in NAMED_CONFIGS and "fisher_weight" in values
    if has_our_weight and asked.fisher != config.fisher:
        # The weight is for the config's own form of the loss, and would make the other diverge.
        return config.updated({"fisher_weight": None, **overrides})
    return asked


def save_config(config: Config, path: Path) -> None:
    """Writes every setting but the run's folder, so that the file can start another run."""
    values: dict[str, object] = {"format_version": FORMAT_VERSION}
    for name in SETTINGS:
        value = getattr(config, name)
        values[name] = list(value) if isinstance(value, tuple) else value
    del values["workdir"]
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    files.write_text(path, text)
