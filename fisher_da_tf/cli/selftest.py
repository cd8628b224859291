"""Checks training, resuming and export on your own devices, in a minute and with no download."""

from absl import flags as absl_flags

from fisher_da_tf.cli import console, flags, process
from fisher_da_tf.errors import UserError


def define_flags(values: absl_flags.FlagValues) -> None:
    for name in ("strategy", "precision", "cpu_replicas", "batch_size"):
        flags.define_setting(values, name)


def run(values: absl_flags.FlagValues) -> None:
    process.start_tensorflow()
    from fisher_da_tf.commands.selftest import selftest

    if values.strategy == "multi_worker":
        raise UserError("selftest runs on one machine. Use --strategy=auto on each.")
    failed = []
    for name, passed, seen in selftest(**flags.given_settings(values)):
        outcome = console.styled("passed", "green") if passed else console.styled("FAILED", "red")
        print(f"{name} {outcome}: {seen}.")
        failed += [] if passed else [name.lower()]
    if failed:
        raise UserError(
            f"These devices fail at {' and '.join(failed)}. Try --precision=float32, and then one "
            "GPU by CUDA_VISIBLE_DEVICES=0, to see which is the cause."
        )
