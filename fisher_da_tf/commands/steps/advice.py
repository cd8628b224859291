"""The commands that follow a verdict, and what target labels have to say against it."""

from collections.abc import Mapping, Sequence

from fisher_da_tf.assessment.acceptance import Acceptance
from fisher_da_tf.assessment.truth import HARM, Measured
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import (
    TEACH_COUNT,
    check_count,
    command,
    free_answers,
    free_path,
)

# With these, a run trains what is otherwise its source-only stage, and nothing else.
_SOURCE_ONLY = {
    "fisher": "none",
    "transfer": ("none",),
    "transfer_weight": (1.0,),
    "entropy_weight": 0,
    "pseudo_label_weight": 0,
    "center_domains": False,
    "prediction": "linear",
    "refine": "none",
    "validator": "last",
    "target_labels": "",
    "new_classes": (),
}


def next_commands(
    verdict: Verdict,
    config: Config,
    code: Mapping[str, str],
    class_names: Sequence[str],
    acceptance: Acceptance | None = None,
) -> dict[str, str]:
    """Returns the command for each action, given the flags that import the user's classes."""
    folder = RunFolder(config.workdir)
    model_code = {flag: value for flag, value in code.items() if flag != "teacher_class"}
    wanted = check_count(
        *(goal.more_labels if goal else None for goal in (verdict.bar, acceptance))
    )
    asking = {"count": TEACH_COUNT, "check": wanted, "output": free_answers(folder.path)}
    unknown = "unknown"
    while unknown in class_names:
        unknown += "_"

    def train_again(changes: Mapping[str, object]) -> str:
        flags = {"config": folder.config, **changes, "workdir": free_path(folder.path)}
        return command("train", flags)

    mended: dict[str, object] = {}
    if verdict.advice == "lower_rate":
        mended["learning_rate"] = f"{config.learning_rate / 3:.2g}"
    if verdict.advice == "allow_unknown":
        mended["unknown"] = unknown
    source_only = {name: off for name, off in _SOURCE_ONLY.items() if getattr(config, name) != off}
    with_target: dict[str, object] = {"source": [*parsers.paths(config.source), config.target]}
    if config.classes:
        with_target["classes"] = ""
    return {
        "export": command("export", {"workdir": folder.path, **model_code}),
        "check": command("label", {"workdir": folder.path, **code, **asking}),
        "review": command("label", {"workdir": folder.path, **code, "suspects": TEACH_COUNT}),
        "retrain": train_again({**code, **mended}),
        # Only the target's own labels can call for these.
        "source_only": train_again(source_only),
        "keep_adapted": train_again({**code, "validator": "last"}),
        "allow_unknown": train_again({**code, "unknown": unknown}),
        "learn_target": train_again({**code, **with_target}),
    }


def measured_warning(verdict: Verdict, measured: Measured | None) -> str | None:
    """Says where the target's labels are worse news than the verdict, which never saw them."""
    if measured is None:
        return None
    accuracy = measured.selected.of_all
    if measured.source_only and measured.source_only.of_all > accuracy + HARM:
        return (
            f"The target's labels show that adaptation did harm: {accuracy:.1%} are right, and "
            f"{measured.source_only.of_all:.1%} without it."
        )
    if accuracy < verdict.accuracy.low:
        return f"The target's labels put the accuracy at {accuracy:.1%}, below the estimated range."
    return None
