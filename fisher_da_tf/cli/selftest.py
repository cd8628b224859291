"""Checks training, resuming and export on your own devices, in a minute and with no download."""

from absl import flags as absl_flags

from fisher_da_tf.cli import console, flags, process
from fisher_da_tf.errors import UserError


def define_flags(values: absl_flags.FlagValues) -> None:
    for name in ("strategy", "precision", "cpu_replicas", "batch_size"):
        flags.define_setting(values, name)


def run(values: absl_flags.FlagValues) -> None:
    if values.strategy == "multi_worker":
        raise UserError("selftest runs on one machine. Use --strategy=auto on each.")
    process.start_tensorflow()
    from fisher_da_tf.commands.selftest import selftest

    failed = []
    for name, passed, details in selftest(**flags.given_settings(values)):
        if passed:
            outcome = console.styled("passed", "green")
        else:
            outcome = console.styled("FAILED", "red")
            failed.append(name.lower())
        print(f"{name} {outcome}: {details}.")
    if failed:
        raise UserError(
            f"These devices fail at {' and '.join(failed)}. To find the cause, try "
            "--precision=float32, and then a single GPU with CUDA_VISIBLE_DEVICES=0."
        )
