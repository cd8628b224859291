"""From a run's folder to an export, and what that export is worth on the run's own target."""

import logging
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fisher_da_tf.commands.loading import SINGLE_FILES, load_export
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.serving.batching import domain_batches
from fisher_da_tf.serving.classifier import Classifier, Runtime
from fisher_da_tf.serving.saved_model import write_saved_model
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import fitted_pixels

CLOSE_ENOUGH = 0.97
_CALIBRATED_ON = 64
# A float export has already matched the model number for number, and so needs fewer.
_COMPARED_ON = {"none": 32, "int8": 200}
_ROWS_PER_IMAGE = 10  # A table's rows cost next to nothing.
_TIMED = 5

logger = logging.getLogger(__name__)


class Exported(NamedTuple):
    """An export, and how it did on `compared` target examples that it was not calibrated on.

    Attributes:
        agreement: The share of them on which it gives the run's answer.
        milliseconds: The time for one of them alone, on this machine's CPU.
    """

    path: Path
    megabytes: float
    compared: int = 0
    agreement: float | None = None
    milliseconds: float | None = None


def export(
    workdir: str,
    export_dir: str = "",
    format: str = "saved_model",
    quantize: str = "none",
    examples: str = "",
    **code: type,
) -> Exported:
    """Exports a run's model, by default to `export` in its folder.

    It is calibrated and compared on `examples`, which are the run's target by default.
    """
    if quantize != "none" and format not in SINGLE_FILES:
        raise UserError(f"--quantize={quantize} needs --format=litert or --format=onnx.")
    folder = Path(export_dir or Path(workdir, "export")).expanduser()
    model, about = load_run(workdir, **code)
    signatures, domain, calibration = Signatures(model, about), None, None
    try:
        domain, expected, calibration = _trial(RunFolder(workdir), signatures, examples, quantize)
    except UserError as error:
        if examples:
            raise
        advice = f"Give some with --input. The run's target cannot be used: {error}"
        if quantize != "none":
            raise UserError(f"--quantize needs examples to calibrate on. {advice}") from error
        logger.warning(f"The export is compared with the run on made-up examples alone. {advice}")
    if format in SINGLE_FILES:
        path = SINGLE_FILES[format].export(model, folder, about, calibration)
    else:
        path = write_saved_model(model, folder, about)
    megabytes = sum(x.stat().st_size for x in (path, *path.rglob("*")) if x.is_file()) / 1e6
    if not domain:
        return Exported(path, megabytes)
    exported = load_export(path).runtime
    agreement = float(np.mean(_classes(exported, domain) == expected))
    if agreement < CLOSE_ENOUGH:
        advice = "Try the other --format, or no --quantize." if quantize != "none" else ""
        logger.warning(
            f"The export gives the run's answer for only {agreement:.0%} of the examples. {advice}"
        )
    return Exported(path, megabytes, len(domain), agreement, _milliseconds(exported, domain))


def _trial(
    folder: RunFolder, signatures: Signatures, spec: str, quantize: str
) -> tuple[Domain, np.ndarray, np.ndarray | None]:
    """Returns examples to compare on, the run's classes for them, and others to calibrate on."""
    run, config = Classifier(signatures), load_config(str(folder.config))
    domain = read_domain(spec or config.target, run.reading(config.reading))[0]
    order = np.random.default_rng(0).permutation(len(domain))
    count = 0 if quantize == "none" else min(_CALIBRATED_ON, len(order) // 2)
    most = _COMPARED_ON[quantize] * (_ROWS_PER_IMAGE if domain.is_vectors else 1)
    compared = domain.take(order[count:][:most])
    expected = np.concatenate([decision.classes for decision, _ in run.answers(compared)])
    if quantize == "none":
        return compared, expected, None
    return compared, expected, _inputs(domain.take(order[: max(count, 1)]), signatures)


def _inputs(domain: Domain, signatures: Signatures) -> np.ndarray:
    """Returns examples as a single file takes them."""
    batches = (batch for _, batch in domain_batches(domain))
    if domain.is_vectors:
        return np.concatenate([*batches])
    try:
        return np.concatenate([fitted_pixels(x, signatures.inputs) for x in batches])
    except tf.errors.InvalidArgumentError:
        refuse_undecodable(domain.paths or ())
        raise


def _classes(runtime: Runtime, domain: Domain) -> np.ndarray:
    return np.concatenate([runtime.run(*batch)["class_id"] for batch in domain_batches(domain)])


def _milliseconds(runtime: Runtime, domain: Domain) -> float:
    seconds, (request,) = [], domain_batches(domain.take([0]))
    for _ in range(1 + _TIMED):
        start = time.perf_counter()
        runtime.run(*request)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[1:])
