import io

import numpy as np
import pytest
from PIL import Image

from fisher_da_tf.data.images.converting import decodable
from fisher_da_tf.data.images.image_files import check_content
from fisher_da_tf.errors import UserError

RAMP = np.linspace(0, 1, 256)[None]


@pytest.mark.parametrize(
    ("values", "tags"),
    [
        ((RAMP * 1.5).astype("float32"), {}),
        (np.where(RAMP, RAMP, -3.4e38).astype("float32"), {}),
        (np.where(RAMP, RAMP, -9999).astype("float32"), {42113: "-9999"}),
        ((65535 - RAMP * 65535).astype("uint16"), {262: 0}),
        ((RAMP * 4e9).astype("uint32").view("int32"), {}),
    ],
)
def test_deep_grey_tiffs_give_a_usable_picture(values, tags):
    Image.fromarray(values).save(file := io.BytesIO(), "TIFF", tiffinfo=tags)
    # Pillow writes 32 bits only as signed.
    sample_format = b"\x53\1\3\0\1\0\0\0"
    content = file.getvalue().replace(sample_format + b"\2", sample_format + b"\1")
    found = np.asarray(Image.open(io.BytesIO(decodable(content))))
    np.testing.assert_allclose(found[..., 0], RAMP * 255, atol=1.5)


def test_a_file_of_boxes_that_is_cut_short_is_caught_before_it_is_decoded():
    Image.effect_noise((32, 32), 64).save(file := io.BytesIO(), "AVIF")
    check_content(file.getvalue() + b"A phone's own data", "whole")
    with pytest.raises(UserError):
        check_content(file.getvalue()[:-30], "cut")
