"""Pictures of more than 8 bits, or of more than three bands, against their 8-bit copies."""

import runpy

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.data.images.survey import pixel_keys
from fisher_da_tf.data.images.windows import Window, fit_window
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError

# Blocks of colour, from black to white. The second picture is a quarter as bright.
BRIGHT = np.random.default_rng(0).integers(0, 256, (4, 5, 3)).repeat(4, 0).repeat(4, 1)
BRIGHT[:4, :4] = 0
BRIGHT[-4:, -4:] = 255
COLOUR = np.stack([BRIGHT, BRIGHT // 4])
GREY = COLOUR[..., 0]


def write(folder, pictures, suffix=".tif", **options):
    folder.mkdir()
    for index, values in enumerate(pictures):
        path = folder / f"{index}{suffix}"
        if suffix == ".png":
            path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(values)))
        else:
            tifffile.imwrite(path, values, **options)
    return read_domain(str(folder))[0]


def task_of(source, target):
    return Task.of([source], np.zeros(len(source), "int32"), ["a"], target)


def target_pixels(task):
    return np.stack([load_pixels(task.target, row) for row in task.input_order])


def with_band(pictures, band):
    return np.concatenate([pictures, band[..., None]], axis=-1)


RGB = {"photometric": "rgb"}
PLANAR = {**RGB, "planarconfig": "separate"}
CASES = {
    "10 bits": ((GREY * 4).astype("uint16"), ".png", {}),
    "narrow and high": ((GREY * 3 + 51250).astype("uint16"), ".png", {}),
    "colour PNG": ((COLOUR * 12).astype("uint16"), ".png", {}),
    "big-endian": ((GREY * 12).astype("uint16"), ".tif", {"byteorder": ">"}),
    "LZW": ((COLOUR * 12).astype("uint16"), ".tif", {**RGB, "compression": "lzw"}),
    "planar": ((COLOUR * 257).astype("uint16").transpose(0, 3, 1, 2), ".tif", PLANAR),
    "signed 8 bits": ((GREY - 128).astype("int8"), ".tif", {}),
    "signed 16 bits": ((GREY * 8 - 1000).astype("int16"), ".tif", {}),
    "small floats": ((GREY * 1e-6).astype("float32"), ".tif", {}),
    "infrared": (with_band(COLOUR, GREY // 3).astype("uint8"), ".tif", RGB),
    "deep infrared": (with_band(COLOUR * 4, GREY * 99).astype("uint16"), ".tif", RGB),
    "colour doubles": (COLOUR / 7.0, ".tif", RGB),
}


@pytest.mark.parametrize("case", CASES)
def test_a_domain_decodes_as_its_8_bit_copy(case, tmp_path, repository):
    pictures, suffix, options = CASES[case]
    domain = write(tmp_path / "a", pictures, suffix, **options)
    task = task_of(domain, domain)
    expected = COLOUR if pictures.ndim == 4 else np.stack([GREY] * 3, axis=-1)
    np.testing.assert_array_equal(target_pixels(task), expected)
    if case != "colour doubles":  # Pillow cannot open them.
        read = runpy.run_path(str(repository / "examples" / "pictures.py"))["read_picture"]
        np.testing.assert_array_equal([read(path, task.window) for path in domain.paths], expected)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (np.s_[:, 5, 5], 40000),
        (np.s_[:, 5:8, 5:8], 65535),
        (np.s_[:, :, 7], 0),
        (np.s_[:, 5:8], -9999),
        (np.s_[:, 5:8], np.nan),
        (np.s_[:, 5:8], -3.4e38),
        (np.s_[0], 60000),
    ],
    ids=["hot pixel", "saturated", "dead column", "no data", "NaN", "least float", "one picture"],
)
def test_a_window_leaves_out_what_is_far_out(place, value):
    pictures = np.tile(GREY[..., None] * 2 + 9000.0, (10, 1, 1, 1))
    pictures[place] = value
    assert fit_window(pictures) == (9000, 9510)


def test_a_window_keeps_small_spots_on_a_noisy_background():
    pictures = np.random.default_rng(0).integers(90, 110, (20, 99, 99, 1))
    pictures[::2, 7:9, 7:9] = 800
    pictures[1::2, 7:9, 7:9] = 3200
    assert fit_window(pictures) == (90, 3200)


def test_a_target_takes_the_sources_window_unless_it_is_in_another_unit(tmp_path):
    source = write(tmp_path / "source", (GREY * 12).astype("uint16"))
    dim = write(tmp_path / "dim", (GREY[1:] * 12).astype("uint16"))
    fractions = write(tmp_path / "fractions", (GREY / 255).astype("float32"))
    assert task_of(source, dim).window == (0, 3060)
    task = task_of(source, fractions)
    assert task.window == (0, 1) and task.source.domains[0].window == (0, 3060)


def test_only_files_that_are_not_plain_have_other_keys_in_the_cache(tmp_path):
    picture = Image.fromarray(BRIGHT.astype("uint8"))
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.save(tmp_path / "0.jpg", exif=turned)
    picture.save(tmp_path / "1.png")
    picture.save(tmp_path / "2.png", exif=turned)
    picture.save(tmp_path / "3.png", transparency=(0, 0, 0))
    Image.fromarray(GREY[0].astype("uint16")).save(tmp_path / "4.png")
    narrow, wide = (read_domain(str(tmp_path), window=Window(0, high))[0] for high in (99, 999))
    keys = content_keys(narrow)
    assert (pixel_keys(narrow, keys) == keys).tolist() == [True, True, False, False, False]
    assert (pixel_keys(narrow, keys) == pixel_keys(wide, keys)).tolist() == [True] * 4 + [False]


def test_a_domain_that_decodes_blank_is_refused(tmp_path):
    source = write(tmp_path / "source", GREY.astype("uint8"))
    blank = write(tmp_path / "blank", np.full((3, 8, 8), 7, "uint8"))
    with pytest.raises(UserError, match=r"All 3 images in .*blank are blank"):
        task_of(source, blank)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((32, 32, 13), {"planarconfig": "contig"}),
        ((13, 32, 32), {"planarconfig": "separate"}),
        ((32, 32, 13), {}),
    ],
)
def test_a_tiff_of_many_bands_is_refused_by_their_number(shape, options, tmp_path):
    with pytest.raises(UserError, match="a TIFF of 13 bands"):
        write(tmp_path / "a", [np.ones(shape, "uint16")], photometric="minisblack", **options)
