"""Defining absl flags, and reading the ones that a user gave."""

import importlib
import sys
from pathlib import Path
from typing import Any

from absl import flags

from fisher_da_tf.cli import console
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import SETTINGS, help_of
from fisher_da_tf.runs.config_files import DEFAULT_CONFIG, NAMED_CONFIGS

_GIVEN_TWICE = {
    "source": "To use several, put commas between them: --source=A,B.",
    "classes": "To name several, put commas between them: --classes=a,b.",
    "target": "A run has one target.",
    "ignore_columns": "To name several, put commas between them: --ignore_columns=a,b.",
    "column_types": "To name several, put commas between them: --column_types=a:text,b:id.",
    "new_classes": "To name several, put commas between them: --new_classes=a,b.",
}


def define_settings(values: flags.FlagValues, without: tuple[str, ...] = ()) -> None:
    """Defines `--config` and a flag per setting. `Config` parses their values."""
    help_text = f"{', '.join(NAMED_CONFIGS)}, or a YAML file. Flags override it."
    flags.DEFINE_string("config", DEFAULT_CONFIG, help_text, values)
    for name in SETTINGS:
        if name not in without:
            define_setting(values, name)


def define_setting(values: flags.FlagValues, name: str) -> None:
    """Defines the flag of one setting."""
    default = SETTINGS[name].default
    if isinstance(default, bool):
        flags.DEFINE_bool(name, default, help_of(name), values)
    else:
        flags.DEFINE_string(name, parsers.as_text(default), help_of(name), values)


def given_settings(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the settings that stand on the command line."""
    for name, advice in _GIVEN_TWICE.items():
        if name in values and values[name].present > 1:
            console.warn(f"Only the last --{name} counts, {values[name].value}. {advice}")
    return {
        name: values[name].value for name in SETTINGS if name in values and values[name].present
    }


def required(values: flags.FlagValues, name: str) -> str:
    """Returns the value of a flag that must be given."""
    if not values[name].value:
        raise UserError(f"--{name} is missing. {values[name].help}")
    return str(values[name].value)


def define_extensions(values: flags.FlagValues, for_training: bool = False) -> None:
    """Defines the only flags that import a user's code."""
    form = "as module:Class or file.py:Class"
    flags.DEFINE_string("model_class", "", f"Your subclass of FisherDA, {form}.", values)
    flags.DEFINE_string("criterion", "", f"Your subclass of TransferCriterion, {form}.", values)
    if for_training:
        flags.DEFINE_string("teacher_class", "", f"Your subclass of Teacher, {form}.", values)


def import_extensions(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the classes that those flags name, by flag."""
    from fisher_da_tf import FisherDA, Teacher, TransferCriterion

    bases = {"model_class": FisherDA, "criterion": TransferCriterion, "teacher_class": Teacher}
    return {
        flag: _import_class(flag, str(values[flag].value), base)
        for flag, base in bases.items()
        if flag in values and values[flag].value
    }


def _import_class(flag: str, spec: str, base: type) -> type:
    place, _, name = spec.rpartition(":")
    is_file = place.endswith(".py")
    folder = Path(place).expanduser().parent.resolve() if is_file else Path.cwd()
    module = Path(place).stem if is_file else place
    sys.path.append(str(folder))
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"--{flag}={spec} cannot be imported: {error}. Write module:Class or file.py:Class."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"--{flag}={spec} must be a subclass of {base.__name__}.")
    return found
