"""The LiteRT (TensorFlow Lite) file for devices."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import assets, checking, versions
from fisher_da_tf.serving.signatures import Signatures


def export_litert(
    model: FisherDA, export_dir: str | Path, *, columns: Sequence[str] | None = None
) -> Path:
    """Writes `model.tflite` in built-in ops, with its lists of names, and returns its path.

    LiteRT has no image decoder and no antialiased resize, so the file takes pixels of the model's
    own size. It gets no numbered folder, which Serving would try to load.
    """
    export_dir = Path(export_dir).expanduser()
    versions.check_export_dir(export_dir)
    interpreter = _interpreter_class()
    signatures = Signatures(model)
    inputs, function = signatures.inputs, signatures.functions["serving_default"]
    if not inputs.is_vectors:
        function = signatures.for_pixels(*inputs.shape[:2])
    samples = inputs.samples()
    expected = checking.model_outputs(model, samples)
    traced = [function.get_concrete_function()]
    try:
        content = tf.lite.TFLiteConverter.from_concrete_functions(traced, signatures.root).convert()
        run = interpreter(model_content=content).get_signature_runner()
        found = run(**dict.fromkeys(run.get_input_details(), samples))
    except Exception as error:  # The converter's own kind is not public.
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))
        reason = f"it lacks {', '.join(lacking)}" if lacking else " ".join(str(error).split())[:300]
        raise UserError(
            f"LiteRT cannot run this model: {reason}. Use --format=saved_model, or other layers."
        ) from error
    checking.check_outputs("LiteRT file", found, expected)
    path = export_dir / "model.tflite"
    with files.atomic_path(path) as partial:
        partial.write_bytes(content)
        assets.write_assets(export_dir, signatures.class_names, columns, signatures.unknown_name)
    return path


def _interpreter_class() -> Any:
    """Imports LiteRT, which nothing else needs and some platforms lack."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise UserError(
            f"--format=litert checks its file in LiteRT, which cannot be imported: {error}. Run "
            "`pip install ai-edge-litert` (it has no build for Intel Macs), or use "
            "--format=saved_model."
        ) from error
    return Interpreter
