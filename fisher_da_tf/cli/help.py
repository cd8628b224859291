"""A command's `--help`: the flags that a first run needs, and the rest in groups."""

import shutil
import textwrap

from absl import flags

from fisher_da_tf.cli.console import styled

_FEW = 12  # Flags that need no groups.
_GROUPS = {
    "To begin": "source target workdir config backbone data tasks grid",
    "Data": "target_labels new_classes unknown label_column ignore_columns skip_unreadable "
    "reduce_jpegs screen_columns squash_columns",
    "What to run": "studies methods label_counts seeds",
    "Training the network, and a smaller one": "refine refine_steps student student_steps finetune "
    "last_blocks batch_norm",
    "The model": "views pooling center_domains feature_length bottleneck prediction calibrate",
    "The teacher and the losses": "teacher pseudo_label_weight class_shares task_loss fisher "
    "fisher_weight between_weight entropy_weight transfer transfer_weight ramp_steps ramp_gamma "
    "discriminator_dropout",
    "Steps and selection": "steps batch_size learning_rate weight_decay max_gradient_norm "
    "balance_source seed checkpoint_every validator patience",
    "Devices": "strategy precision cpu_replicas cache_dir",
}


def help_text(name: str, purpose: str, values: flags.FlagValues) -> str:
    """Returns the whole help of a command."""
    groups = {"Flags": list(values)}
    if len(values) > _FEW:
        groups = {
            title: [x for x in names.split() if x in values] for title, names in _GROUPS.items()
        }
        grouped = {flag for names in groups.values() for flag in names}
        groups["Your own code"] = [flag for flag in values if flag not in grouped]
    width = min(shutil.get_terminal_size().columns, 100)
    needed = [f"--{x}={x.upper()}" for x in ("source", "target", "workdir") if x in values]
    needed += ["--input=INPUT"] * (name in ("predict", "evaluate"))
    lines = [purpose, "", " ".join(["Usage: fisher-da", name, *needed, "[flags]"])]
    for title, names in groups.items():
        lines += ["", styled(f"{title}:")] if names else []
        for flag in names:
            lines.append(f"  --{flag}={values[flag].default_as_str}")
            lines.append(
                textwrap.indent(textwrap.fill(values[flag].help, max(width - 6, 30)), " " * 6)
            )
    return "\n".join(lines)
