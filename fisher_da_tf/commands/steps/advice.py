"""The commands that follow a verdict, and what target labels have to say against it."""

from collections.abc import Mapping, Sequence

from fisher_da_tf.assessment.truth import HARM, Measured
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import CHECK_COUNT, TEACH_COUNT, command, free_answers, free_path


def next_commands(
    verdict: Verdict, config: Config, code: Mapping[str, str], class_names: Sequence[str]
) -> dict[str, str]:
    """Returns the command for each action, given the flags that import the user's classes."""
    folder = RunFolder(config.workdir)
    model_code = {flag: value for flag, value in code.items() if flag != "teacher_class"}
    asking = {"count": TEACH_COUNT, "check": CHECK_COUNT, "output": free_answers(folder.path)}
    again: dict[str, object] = {"config": folder.config, **code}
    if verdict.advice == "lower_rate":
        again["learning_rate"] = f"{config.learning_rate / 3:.2g}"
    if verdict.advice == "allow_unknown":
        name = "unknown"
        while name in class_names:
            name += "_"
        again["unknown"] = name
    return {
        "export": command("export", {"workdir": folder.path, **model_code}),
        "check": command("label", {"workdir": folder.path, **code, **asking}),
        "retrain": command("train", {**again, "workdir": free_path(folder.path)}),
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
