"""The help pages: `--help` shows the flags that most users need, and `--helpfull` shows all.

A flag's description and default come from its definition. This module only orders the flags, and
adds each command's usage line and example.
"""

import shutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from absl import flags

from fisher_da_tf.cli.console import styled

_MIN_WIDTH = 40
_MAX_WIDTH = 100


class _Page(NamedTuple):
    """What a command's help says besides the descriptions of its flags.

    Attributes:
        usage: The flags that the command needs.
        example: The flags of one typical call.
        common_flags: The flags that `--help` shows, with spaces between. Empty means all.
    """

    usage: str
    example: str
    common_flags: str = ""


_PAGES = {
    "train": _Page(
        usage="--source=DATA --target=DATA --workdir=FOLDER",
        example="--source=photos/studio --target=photos/phone --workdir=runs/phone",
        common_flags="source classes target workdir config backbone label_column ignore_columns "
        "target_labels unknown min_accuracy accept_precision",
    ),
    "label": _Page(
        usage="--workdir=FOLDER",
        example="--workdir=runs/phone --count=50 --check=50",
        common_flags="workdir count check output target_labels new_classes input suspects",
    ),
    "export": _Page(
        usage="--workdir=FOLDER",
        example="--workdir=runs/phone --format=litert --quantize=int8",
    ),
    "predict": _Page(
        usage="--workdir=FOLDER --input=DATA --output=FILE.csv",
        example="--workdir=runs/phone --input=photos/new --output=predictions.csv",
    ),
    "evaluate": _Page(
        usage="--workdir=FOLDER --input=DATA",
        example="--workdir=runs/phone --input=photos/labelled",
    ),
    "monitor": _Page(
        usage="--workdir=FOLDER --input=DATA --output=FOLDER",
        example="--workdir=runs/phone --input=photos/march --output=checks/march",
    ),
    "explain": _Page(
        usage="--workdir=FOLDER --input=DATA --output=FILE.html",
        example="--workdir=runs/phone --input=photos/odd --output=why.html",
    ),
    "tune": _Page(
        usage="--source=DATA --target=DATA --workdir=FOLDER",
        example="--source=photos/studio --target=photos/phone --workdir=runs/search",
        common_flags="source target workdir grid config backbone label_column ignore_columns "
        "target_labels unknown steps seed",
    ),
    "benchmark": _Page(
        usage="{--data=FOLDER | --tasks=FILE.yaml} --workdir=FOLDER",
        example="--data=office31 --workdir=scores --methods=config --seeds=0",
        common_flags="data tasks workdir studies methods seeds label_counts config backbone steps",
    ),
    "selftest": _Page(usage="", example="--precision=float32"),
}

# The sections of `--helpfull`. A flag that none of them names is shown under "Other flags".
_SECTIONS = {
    "Inputs and outputs": "source classes target data tasks workdir config grid",
    "What to compare": "studies methods seeds label_counts meta_models",
    "Reading data": "label_column ignore_columns column_types skip_unreadable",
    "Labels and classes": "target_labels source_labels new_classes unknown class_shares",
    "What is good enough": "min_accuracy accept_precision",
    "The model": "backbone views pooling center_domains feature_length bottleneck prediction",
    "Fine-tuning and distillation": "refine refine_steps finetune last_blocks batch_norm student "
    "student_steps",
    "Losses": "pseudo_label_weight task_loss fisher fisher_weight between_weight entropy_weight "
    "transfer transfer_weight ramp_steps ramp_gamma discriminator_dropout",
    "Optimisation": "steps batch_size learning_rate weight_decay max_gradient_norm balance_source "
    "seed",
    "Choosing the checkpoint": "checkpoint_every validator patience",
    "Devices and the cache": "strategy precision cpu_replicas cache_dir",
    "Your own code": "model_class criterion teacher_class",
}


def overview(summaries: Mapping[str, str]) -> str:
    """Returns the help of `fisher-da` itself.

    Args:
        summaries: What each command does, by its name.
    """
    lines = ["Usage: fisher-da COMMAND [flags]", "", styled("Commands:")]
    for command, summary in summaries.items():
        lines.append(_wrap(summary, prefix=f"  {command:<10} "))
    lines += ["", "Run `fisher-da COMMAND --help` for a command's flags and an example."]
    return "\n".join(lines)


def command_help(command: str, summary: str, values: flags.FlagValues, full: bool = False) -> str:
    """Returns the help of one command.

    Args:
        command: The command's name, such as `"train"`.
        summary: What the command does.
        values: The command's flags.
        full: Whether to show every flag, as `--helpfull` does.
    """
    page = _PAGES[command]
    usage = f"fisher-da {command} {page.usage}".strip()
    paragraphs = [
        _wrap(summary),
        f"{styled('Usage:')}\n  {usage} [flags]",
        f"{styled('Example:')}\n  fisher-da {command} {page.example}",
    ]
    if not page.common_flags:
        paragraphs.append(_section("Flags, with their defaults", list(values), values))
    elif full:
        paragraphs.append(_wrap("Each flag is shown with its default, which --config may change."))
        for title, names in _group_flags(values).items():
            paragraphs.append(_section(title, names, values))
    else:
        names = page.common_flags.split()
        paragraphs.append(_section("Common flags, with their defaults", names, values))
        others = len(values) - len(names)
        paragraphs.append(f"Run `fisher-da {command} --helpfull` for the other {others} flags.")
    return "\n\n".join(paragraphs)


def _group_flags(values: flags.FlagValues) -> dict[str, list[str]]:
    """Returns the names of all flags by section, without the empty sections."""
    groups = {}
    ungrouped = list(values)
    for title, names in _SECTIONS.items():
        groups[title] = [name for name in names.split() if name in values]
        ungrouped = [name for name in ungrouped if name not in groups[title]]
    groups["Other flags"] = ungrouped
    return {title: names for title, names in groups.items() if names}


def _section(title: str, names: Sequence[str], values: flags.FlagValues) -> str:
    lines = [styled(f"{title}:")]
    for name in names:
        flag = values[name]
        # absl puts each default in quotation marks.
        default = (flag.default_as_str or "").strip("'")
        lines.append(f"  --{name}={default or '...'}")
        lines.append(_wrap(flag.help, prefix=" " * 6))
    return "\n".join(lines)


def _wrap(text: str, prefix: str = "") -> str:
    """Wraps `text` to the terminal. It follows `prefix`, and later lines are indented to match."""
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH)
    return textwrap.fill(
        text,
        max(width, _MIN_WIDTH),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
