"""Opening a run or any export as a classifier."""

import logging
from pathlib import Path

from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.serving.classifier import Classifier, Runtime
from fisher_da_tf.serving.litert import LiteRT
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.onnx import Onnx
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import SingleFile
from fisher_da_tf.serving.versions import versions

SINGLE_FILES: dict[str, type[SingleFile]] = {"onnx": Onnx, "litert": LiteRT}

logger = logging.getLogger(__name__)


def load(path: str | Path, **code: type) -> Classifier:
    """Opens a trained model, whose `predict` takes files, bytes, images, arrays or a data frame.

    Args:
        path: A run's folder, a SavedModel's folder or one version in it, or a LiteRT or ONNX file
            or its folder.
        **code: A run's `model_class` and `criterion`, if it has any. An export needs neither.

    Raises:
        UserError: If there is no model at `path`, or it is damaged.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 2, class_names=["no", "yes"])
    >>> model.build((None, 3))
    >>> folder = fda.export_saved_model(model, tempfile.mkdtemp())
    >>> fda.load(folder).class_names
    ['no', 'yes']
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a run's folder or an export's.")
    run = RunFolder(path.parent if path.name == "model.keras" else path)
    if run.marker.is_file():
        return load_workdir(run.path, **code)
    if path.suffix == ".keras":
        raise UserError(f"{path} is not in a run's folder. Open it with keras.saving.load_model.")
    return load_export(path)


def load_workdir(workdir: str | Path, **code: type) -> Classifier:
    """Opens a run."""
    return Classifier(Signatures(*load_run(str(workdir), **code)))


def load_export(path: Path) -> Classifier:
    """Opens an export. Of several in one folder, it takes a SavedModel, or else the newest."""
    kinds = {Path(kind.file_name).suffix: kind for kind in SINGLE_FILES.values()}
    if path.is_file() and path.suffix in kinds:
        return Classifier(kinds[path.suffix].open(path))
    singles = filter(Path.is_file, (path / kind.file_name for kind in kinds.values()))
    found = versions(path)[-1:] + sorted(singles, key=lambda file: -file.stat().st_mtime)
    if found[1:]:
        logger.warning(f"{path} holds several exports. This is {found[0]}: name another to use it.")
    is_single = found and found[0].is_file()
    runtime: Runtime = kinds[found[0].suffix].open(found[0]) if is_single else LoadedExport(path)
    return Classifier(runtime)
