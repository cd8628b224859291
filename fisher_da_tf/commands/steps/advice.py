"""The commands that follow a verdict, and what target labels have to say against it."""

import itertools
from collections.abc import Mapping, Sequence

from fisher_da_tf.assessment.truth import HARM, Measured
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import (
    CHECK_COUNT,
    TEACH_COUNT,
    command,
    free_answers,
    free_path,
)


def next_commands(
    verdict: Verdict,
    folder: RunFolder,
    code: Mapping[str, str],
    settings: Mapping[str, str],
    class_names: Sequence[str],
) -> dict[str, str]:
    """Returns the command for each action, given the flags that import the user's classes."""
    model = {"workdir": folder.path} | {k: x for k, x in code.items() if k != "teacher_class"}
    asking = {"count": TEACH_COUNT, "check": CHECK_COUNT, "output": free_answers(folder.path)}
    names = (f"unknown{'_' * count}" for count in itertools.count())
    changes: dict[str, dict[str, object]] = {
        "lower_rate": {"learning_rate": f"{float(settings['learning_rate']) / 3:.2g}"},
        "allow_unknown": {"unknown": next(name for name in names if name not in class_names)},
    }
    again = {"config": folder.config, **code, **changes.get(verdict.advice, {})}
    return {
        "export": command("export", model),
        "check": command("label", {"workdir": folder.path, **code, **asking}),
        "retrain": command("train", again | {"workdir": free_path(folder.path)}),
    }


def measured_warning(verdict: Verdict, measured: Measured | None) -> str | None:
    """Says where the target's labels are worse news than the verdict, which never saw them."""
    if measured is None:
        return None
    ours, theirs = measured.selected.of_all, measured.source_only and measured.source_only.of_all
    if theirs and theirs > ours + HARM:
        return (
            f"The target's labels show that adaptation did harm: {ours:.1%} are right, and "
            f"{theirs:.1%} without it."
        )
    if ours < verdict.estimate[0]:
        return f"The target's labels put the accuracy at {ours:.1%}, below the estimated range."
    return None
