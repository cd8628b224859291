"""Tests the decoder against Pillow, and that reading accepts only what the decoder decodes."""

import base64
import io
import os
import runpy
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from fisher_da_tf.data.images.converting import decodable
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.data.images.headers import pixel_count
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

RANDOM = np.random.default_rng(0)
RGB = Image.fromarray(RANDOM.integers(0, 256, (5, 7, 3), dtype=np.uint8)).resize((41, 30))
RGBA = Image.fromarray(RANDOM.integers(0, 256, (30, 41, 4), dtype=np.uint8))
GREY = RGB.convert("L")
FRAMES = {"save_all": True, "append_images": [RGB.rotate(30)]}


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation, endian=">"):
    tags = Image.Exif()
    tags.endian = endian
    tags.update({0x010F: "A camera", 0x0112: orientation, 0x0131: "An editor"})
    return tags.tobytes()


def as_viewers_show(encoded):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded)))
    if image.mode == "I;16":
        image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return np.array(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


def png_of_size(width, height):
    png = encode(GREY, "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]


def bmp_with_alpha(image):
    """Pillow writes no mask for alpha."""
    rows = np.array(image)[::-1, :, [2, 1, 0, 3]].tobytes()
    info = struct.pack("<IiiHHII16x", 108, *image.size, 1, 32, 3, len(rows))
    masks = struct.pack("<4I52x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    return b"BM" + struct.pack("<I4xI", 122 + len(rows), 122) + info + masks + rows


def with_exif_last(png, block):
    chunk = b"eXIf" + block.removeprefix(b"Exif\0\0")
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return png[:-12] + framed + png[-12:]


def long_xmp(size):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", "<history/>" * (size // 10), zip=size < 5e6)
    return texts


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The same with its red and green primaries exchanged.
SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")

DECODABLE = {
    **{
        f"{kind} {mode}": encode(RGB.convert(mode), kind)
        for kind, modes in {
            "JPEG": "RGB L CMYK",
            "PNG": "RGB L P 1",
            "BMP": "RGB L P RGBA",
            "GIF": "L P",
            "WEBP": "RGB",
        }.items()
        for mode in modes.split()
    },
    **{
        f"JPEG orientation {n} {endian}": encode(RGB, "JPEG", exif=exif(n, endian))
        for n in range(10)
        for endian in "<>"
    },
    **{f"{kind} of one pixel": encode(RGB.resize((1, 1)), kind) for kind in ("JPEG", "PNG", "BMP")},
    **{f"{kind} of frames": encode(RGB, kind, **FRAMES) for kind in ("MPO", "PNG", "GIF", "WEBP")},
    **{
        f"{kind} with a trailer": encode(RGB, kind) + b"trailer" * 99
        for kind in ("JPEG", "PNG", "BMP", "GIF", "WEBP")
    },
    "JPEG progressive": encode(RGB, "JPEG", progressive=True),
    "JPEG of one row": encode(RGB.resize((3000, 1)), "JPEG"),
    "PNG alpha": encode(RGBA, "PNG"),
    "PNG grey alpha": encode(RGBA.convert("LA"), "PNG"),
    "PNG palette alpha": encode(RGBA.quantize(), "PNG"),
    "PNG 4 bits": encode(RGB.quantize(16), "PNG", bits=4),
    "PNG 4 bits alpha": encode(RGBA.quantize(16), "PNG", bits=4),
    "PNG clear colour": encode(RGB, "PNG", transparency=RGB.getpixel((0, 0))),
    "PNG clear grey": encode(GREY, "PNG", transparency=GREY.getpixel((0, 0))),
    "PNG 16 bits": encode(Image.fromarray(RANDOM.integers(0, 2**16, (3, 4), np.uint16)), "PNG"),
    "BMP short palette": encode(RGB.quantize(5), "BMP"),
    "WEBP lossless": encode(RGB, "WEBP", lossless=True),
    "WEBP alpha": encode(RGBA, "WEBP"),
    **{
        f"{kind} orientation {n} {endian}": encode(RGB, kind, exif=exif(n, endian))
        for kind in ("PNG", "WEBP")
        for n, endian in [(1, "<"), (3, "<"), (6, ">"), (7, "<")]
    },
    "PNG orientation after its pixels": with_exif_last(encode(RGB, "PNG"), exif(8)),
    "GIF clear colour": encode(RGB.quantize(8), "GIF", transparency=1),
    "GIF clear, own palette": encode(
        RGB.quantize(8), "GIF", transparency=1, include_color_table=True
    ),
    "BMP alpha": bmp_with_alpha(RGBA),
    "JPEG sRGB": encode(RGB, "JPEG", icc_profile=SRGB),
    "PNG damaged profile": encode(RGB, "PNG", icc_profile=SWAPPED[:99]),
    "PNG compressed XMP": encode(RGB, "PNG", pnginfo=long_xmp(2_000_000)),
    "PNG XMP": encode(RGB, "PNG", pnginfo=long_xmp(9_000_000)),
}


@pytest.fixture(scope="module")
def decode():
    return tf.function(decode_image, input_signature=[tf.TensorSpec([], tf.string)])


@pytest.fixture(scope="module")
def client(repository):
    return runpy.run_path(str(repository / "examples" / "pictures.py"))


@pytest.mark.parametrize("case", DECODABLE)
def test_pixels_equal_pillows_whatever_the_suffix(decode, client, case, tmp_path, caplog):
    (tmp_path / "a.jpg").write_bytes(DECODABLE[case])
    assert len(read_domain(str(tmp_path))[0]) == 1 and "a.jpg" not in caplog.text
    expected = as_viewers_show(DECODABLE[case])
    np.testing.assert_array_equal(decode(DECODABLE[case]).numpy(), expected, strict=True)
    assert decodable(DECODABLE[case]) == DECODABLE[case]
    np.testing.assert_allclose(client["read_picture"](tmp_path / "a.jpg"), expected, atol=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_colour_profile_is_applied_in_training_and_by_the_clients(decode, client, kind, tmp_path):
    content = encode(RGB, kind, icc_profile=SWAPPED, exif=exif(6))
    (tmp_path / "a").write_bytes(content)
    expected = as_viewers_show(content)[..., [1, 0, 2]].astype(int)
    for converted in (decodable(content), client["served_bytes"](tmp_path / "a")):
        np.testing.assert_allclose(decode(converted), expected, atol=1)


SHAPE = np.array(GREY.point(lambda level: 255 * (level > 128)))
WHITE = np.full_like(SHAPE, 255)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("grey", "alpha", "expected"),
    [(WHITE, SHAPE, SHAPE), (~WHITE, SHAPE // 16, ~SHAPE), (SHAPE, ~WHITE, SHAPE)],
    ids=["white ink", "faint alpha", "empty alpha"],
)
def test_alpha_never_erases_the_picture(decode, kind, grey, alpha, expected):
    image = Image.fromarray(np.dstack([grey, grey, grey, alpha]))
    content = encode(image, kind, lossless=True, exact=True)
    np.testing.assert_array_equal(decode(decodable(content))[..., 0], expected)


def test_the_header_gives_the_pixels_of_all_frames():
    count = tf.function(pixel_count, input_signature=[tf.TensorSpec([], tf.string)])
    for case, content in DECODABLE.items():
        image = Image.open(io.BytesIO(content))
        frames = image.n_frames if image.format in ("GIF", "WEBP") else 1
        if case != "GIF of frames":  # Its frames have no control blocks to count.
            assert count(content) == frames * image.width * image.height, case
    assert count(encode(RGB, "GIF", duration=10, **FRAMES)) == 2 * 41 * 30


@pytest.mark.parametrize(
    "block", [b"", b"MM", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff"]
)
def test_damaged_exif_leaves_the_image_as_it_is(decode, block):
    damaged = encode(RGB, "JPEG", exif=b"Exif\0\0" + block)
    np.testing.assert_array_equal(decode(damaged), as_viewers_show(DECODABLE["JPEG RGB"]))


def test_datasets_and_saved_models_see_the_same_pixels(decode, tmp_path):
    files = list(DECODABLE.values())
    expected = np.concatenate([as_viewers_show(file).ravel() for file in files])
    dataset = tf.data.Dataset.from_tensor_slices(files).map(decode)
    np.testing.assert_array_equal(np.concatenate([x.numpy().ravel() for x in dataset]), expected)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(batch):
        spec = tf.RaggedTensorSpec([None], tf.uint8, ragged_rank=0)
        return tf.map_fn(
            lambda x: tf.reshape(decode(x), [-1]), batch, fn_output_signature=spec
        ).values

    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=serve)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path))
        signature = graph.signature_def["serving_default"]
        feed = {signature.inputs["batch"].name: files}
        served = session.run(signature.outputs["output_0"].name, feed)
    np.testing.assert_array_equal(served, expected)


def test_unreadable_files_are_listed_at_once_or_skipped(tmp_path, caplog):
    unreadable = {
        "cut.jpg": (DECODABLE["JPEG RGB"][:-40], "cut short"),
        "cut.png": (DECODABLE["PNG RGB"][:-5], "cut short"),
        "cut.bmp": (DECODABLE["BMP RGB"][:-5], "cut short"),
        "cut.gif": (DECODABLE["GIF of frames"][:-40], ""),
        "unended.gif": (DECODABLE["GIF P"][:-1], "cut short"),
        "cut.webp": (DECODABLE["WEBP RGB"][:-40], ""),
        "empty.jpg": (b"", "not a JPEG"),
        "page.jpg": (b"<html>", "not a JPEG"),
        "cut.tif": (encode(RGB, "TIFF")[:-40], "cut short"),
        "raw.tif": (encode(RGB, "TIFF", tiffinfo={254: 1}), "a raw file"),
        "large.ppm": (b"P6 11000 11000 255 ", "more than the limit"),
        "mono.bmp": (encode(RGB.convert("1"), "BMP"), "only uncompressed BMPs"),
        "large.png": (png_of_size(11_000, 11_000), "more than the limit"),
        "vast.png": (png_of_size(10**6, 10**6), "more than the limit"),
    }
    for name, (content, _) in unreadable.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "link.jpg").symlink_to("gone.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "good.jpg").write_bytes(DECODABLE["JPEG RGB"])
    with pytest.raises(UserError, match="--skip_unreadable") as refusal:
        read_domain(str(tmp_path))
    assert read_domain(str(tmp_path), skip_unreadable=True)[0].paths == (tmp_path / "good.jpg",)
    for report in (str(refusal.value), caplog.text):
        assert "link.jpg: no such file" in report and "pipe.jpg: not a file" in report
        for name, (_, reason) in unreadable.items():
            assert f"{name}: {reason}" in report


def deep(factor, dtype):
    return encode(Image.fromarray((np.array(GREY, "float64") * factor).astype(dtype)), "TIFF")


CONVERTED = {
    **{
        name: (encode(RGB, "TIFF", compression=name), RGB)
        for name in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits")
    },
    "pages": (encode(RGB, "TIFF", save_all=True, append_images=[GREY.copy()]), RGB),
    "turned": (encode(RGB, "TIFF", exif=exif(6)), RGB.rotate(-90, expand=True)),
    "alpha": (encode(RGBA, "TIFF"), Image.fromarray(as_viewers_show(encode(RGBA, "PNG")))),
    "16 bits": (deep(257, "<u2"), GREY),
    "12 bits of 16, big-endian": (deep(16, ">u2"), GREY),
    "floats": (deep(1 / 255, "float32"), GREY),
    "PPM": (encode(RGB, "PPM"), RGB),
}
# Red beside blue, with the rotation of a phone that is held upright.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB7AABAAAAAAAAAGoAAgAAAAACVgABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADm"
    "aXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAq"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQAN"
    "AAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBp"
    "eGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEAAQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEA"
    "AQAAAJZtZGF0AAAAZigBrxOA+BDhp//8TSj/+nXPD9PMiYn/+tNSR/hUO//WicPySkWzrHl9nv8H4h1KpEq3xpK+HfM2"
    "sf+d4tvFAhneIy6JZXLEP+zlxMa+qdw77mN6fapRbf83mqG4xuGn3Gx6O58SuAAAAAZFeGlmAABNTQAqAAAACAABARIA"
    "AwAAAAEABgAAAAAAAA=="
)


@pytest.mark.parametrize("case", CONVERTED)
def test_other_formats_are_converted_to_the_same_pixels(decode, case, tmp_path, caplog):
    content, expected = CONVERTED[case]
    (tmp_path / "a.tif").write_bytes(content)
    assert len(read_domain(str(tmp_path))[0]) == 1
    assert ("several pages" in caplog.text) == (case == "pages")
    found = decode(decodable(content)).numpy().astype(int)
    np.testing.assert_allclose(found, expected.convert("RGB"), atol=case == "alpha")


def test_a_phones_heic_is_upright(decode, tmp_path):
    for name in ("a.HEIC", "b.HIF", "c"):
        (tmp_path / name).write_bytes(HEIC)
    assert len(read_domain(str(tmp_path))[0]) == 3
    pixels = decode(decodable(HEIC)).numpy()
    assert pixels.shape == (64, 32, 3) and pixels[[0, -1], 0].argmax(axis=1).tolist() == [0, 2]
    (tmp_path / "c").write_bytes(HEIC[:-80])
    assert len(read_domain(str(tmp_path), skip_unreadable=True)[0]) == 2


def test_a_large_image_is_laid_on_white_strip_by_strip():
    image = Image.open(io.BytesIO(DECODABLE["PNG alpha"]))
    content = encode(image.resize((2100, 2100), Image.Resampling.NEAREST), "PNG")
    np.testing.assert_array_equal(decode_image(tf.constant(content)), as_viewers_show(content))


@pytest.mark.parametrize(
    ("least_side", "ratio"), [(200, 1), (61, 1), (60, 2), (31, 2), (30, 4), (15, 8), (2, 8)]
)
def test_a_jpeg_is_reduced_as_far_as_both_sides_allow_and_still_turned(least_side, ratio):
    encoded = encode(RGB.resize((160, 120)), "JPEG", exif=exif(6), subsampling=0)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))).reduce(ratio)
    found = decode_image(tf.constant(encoded), least_side).numpy()
    assert found.shape == (160 // ratio, 120 // ratio, 3)
    assert np.abs(found - np.asarray(expected, float)).mean() < 2


def test_only_a_jpeg_is_reduced():
    np.testing.assert_array_equal(decode_image(tf.constant(encode(RGB, "PNG")), 2), RGB)
