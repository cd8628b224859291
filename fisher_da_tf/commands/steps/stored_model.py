"""Loading the model in a run's folder."""

import dataclasses

import keras

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import command
from fisher_da_tf.serving.about import About


def load_run(workdir: str, **code: type) -> tuple[FisherDA, About]:
    """Returns a run's model, and the names that go with it.

    Args:
        workdir: The run's folder.
        **code: The user's `model_class` and `criterion`. Nothing in the folder is imported.
    """
    folder = RunFolder(workdir)
    marker = folder.read_marker()
    again = f"`{command('train', {'config': folder.config, 'workdir': folder.path})}`"
    if not folder.model.is_file():
        raise UserError(f"{folder.path} has no {folder.model.name} yet. Finish the run: {again}.")
    known = {keras.saving.get_registered_name(cls): cls for cls in code.values()}
    try:
        model = keras.saving.load_model(folder.model, known, compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever a damaged archive or config raises.
        settings = marker.get("settings", {})
        missing = [
            f"--{flag}=your_file.py:{settings[flag]}"
            for flag in ("model_class", "criterion")
            if flag in settings and (flag not in code or code[flag].__name__ != settings[flag])
        ]
        if missing:
            raise UserError(
                f"{folder.path} was trained with your own code, which only a flag can import. "
                f"Add {' '.join(missing)}."
            ) from error
        raise UserError(
            f"{folder.model} cannot be loaded: {' '.join(str(error).split())[:200]}\n"
            f"If it is damaged, {again} writes it again."
        ) from error
    if not isinstance(model, FisherDA):
        raise UserError(f"{folder.model} is not the run's model. {again} writes it again.")
    about = About.of(model, marker.get("columns"), marker.get("class_numbers"))
    reference = None
    if folder.reference.is_file():
        reference = folder.reference.read_text("utf-8", errors="replace")
    return model, dataclasses.replace(about, id_column=marker.get("id_column"), reference=reference)
