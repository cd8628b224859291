"""What `export` says about the model that it wrote."""

from pathlib import Path

import pytest

from fisher_da_tf.cli.export import describe
from fisher_da_tf.commands.export import Exported


@pytest.mark.parametrize(
    ("megabytes", "takes_images", "format", "quantize", "flags"),
    [
        (1264, True, "saved_model", "none", ["--student", "--quantize", "--format"]),
        (372, True, "onnx", "none", ["--student", "--quantize"]),
        (96, True, "onnx", "int8", ["--student"]),
        (45, True, "onnx", "none", []),
        (372, False, "onnx", "none", []),
    ],
)
def test_it_gives_size_and_speed_and_the_ways_left_to_shrink_a_large_image_model(
    megabytes, takes_images, format, quantize, flags
):
    exported = Exported(Path("model"), megabytes, milliseconds=12.5, takes_images=takes_images)
    text = "\n".join(describe(exported, format, quantize))
    assert f"Size: {megabytes} MB" in text
    assert f"12.5 ms for one {'image' if takes_images else 'example'}" in text
    assert [flag for flag in ("--student", "--quantize", "--format") if flag in text] == flags
