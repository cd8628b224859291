"""The one image decoder of training, prediction and serving.

It is part of every exported SavedModel, so it uses stock TensorFlow ops alone. `image_files.py`
refuses the files that these ops get wrong, and `converting.py` converts those that they lack.
"""

import functools

import numpy as np
import tensorflow as tf

from fisher_da_tf.data.images import headers
from fisher_da_tf.data.images.headers import read_bytes
from fisher_da_tf.data.images.windows import DARK, Window

_JPEG_RATIOS = (1, 2, 4, 8)
_PIXELS_PER_STRIP = 2**21  # In float32, a whole large image would take gigabytes.

# Where fields lie in a file, in bytes.
_PNG_BIT_DEPTH_AT = 24
_BMP_FIELDS_AT = 10
_BMP_INFO_HEADER_AT = 14
_BMP_BIT_DEPTH_AT = 28
_BMP_COMPRESSION_AT = 30
_BMP_ALPHA_MASK_AT = 66
_GIF_FLAGS_AT = 10
_GIF_PALETTE_AT = 13
# The same after the marker of a frame's control block, which the frame's own header follows.
_GIF_FRAME_AT = 5
_GIF_FRAME_FLAGS_AT = 14
_GIF_FRAME_PALETTE_AT = 15

_BMP_BIT_FIELDS = 3


def decode_image(
    encoded: tf.Tensor, least_side: int | None = None, window: Window | None = None
) -> tf.Tensor:
    """Decodes a JPEG, PNG, BMP, GIF or WebP file, told apart by content.

    The picture is turned upright, and an animation gives its first frame. Transparency is laid on
    white, or on black if the picture would vanish on white.

    Args:
        encoded: The file's bytes, a scalar string.
        least_side: If given, a JPEG is decoded at the smallest of an eighth, a quarter, a half and
            all of its size at which neither side is shorter than this. That is faster.
        window: That of a 16-bit PNG. Without one, its high byte is taken.

    Returns:
        RGB pixels, uint8 [H, W, 3].
    """
    magic = tf.strings.substr(encoded, 0, 2)

    def decode_jpeg() -> tuple[tf.Tensor, tf.Tensor]:
        return _decode_jpeg(encoded, least_side), headers.jpeg_exif(encoded)

    def decode_png() -> tuple[tf.Tensor, tf.Tensor]:
        return _decode_png(encoded, window), headers.chunk_exif(encoded, b"eXIf", gap=0)

    def decode_webp() -> tuple[tf.Tensor, tf.Tensor]:
        pixels = tf.io.decode_image(encoded, expand_animations=False)
        return pixels, headers.chunk_exif(encoded, b"EXIF", gap=4)

    def decode_other_formats() -> tuple[tf.Tensor, tf.Tensor]:
        cases = [
            (tf.equal(magic, b"\x89P"), decode_png),
            (tf.equal(magic, b"BM"), lambda: (_decode_bmp(encoded), tf.constant(b""))),
            (tf.equal(magic, b"GI"), lambda: (_decode_gif(encoded), tf.constant(b""))),
        ]
        pixels, exif = tf.case(cases, default=decode_webp)
        return _as_rgb(pixels), exif

    pixels, exif = tf.cond(tf.equal(magic, b"\xff\xd8"), decode_jpeg, decode_other_formats)
    orientation = tf.cond(tf.equal(exif, b""), lambda: 0, lambda: headers.orientation(exif))
    return tf.ensure_shape(_upright(pixels, orientation), [None, None, 3])


def _decode_jpeg(encoded: tf.Tensor, least_side: int | None) -> tf.Tensor:
    # The default method is off by several grey levels from what other libraries decode.
    decode = functools.partial(tf.io.decode_jpeg, encoded, 3, dct_method="INTEGER_ACCURATE")
    if not least_side:
        return decode()
    shorter_side = tf.reduce_min(tf.io.extract_jpeg_shape(encoded)[:2])
    is_allowed = shorter_side // least_side >= _JPEG_RATIOS[1:]
    choice = tf.reduce_sum(tf.cast(is_allowed, tf.int32))
    return tf.switch_case(choice, [functools.partial(decode, ratio) for ratio in _JPEG_RATIOS])


def _decode_png(encoded: tf.Tensor, window: Window | None) -> tf.Tensor:
    def decode_deep(window: Window) -> tf.Tensor:
        values = tf.io.decode_png(encoded, channels=4, dtype=tf.uint16)
        levels = window.apply(np.arange(2**16, dtype="uint16"))
        colours = tf.gather(levels, tf.cast(values[..., :3], tf.int32))
        alpha = tf.bitwise.right_shift(values[..., 3:], 8)
        return tf.concat([colours, tf.cast(alpha, tf.uint8)], axis=-1)

    # Only four channels bring out a transparent colour, but below 8 bits their alpha is wrong.
    bit_depth = read_bytes(encoded, _PNG_BIT_DEPTH_AT, 1)[0]
    cases = [(bit_depth < 8, lambda: tf.io.decode_png(encoded))]
    if window:
        cases.append((bit_depth > 8, functools.partial(decode_deep, window)))
    return tf.case(cases, default=lambda: tf.io.decode_png(encoded, channels=4))


def _decode_bmp(encoded: tf.Tensor) -> tf.Tensor:
    head = read_bytes(encoded, 0, 2048)
    bit_depth = head[_BMP_BIT_DEPTH_AT]
    info_header_end = _BMP_INFO_HEADER_AT + head[_BMP_INFO_HEADER_AT]
    fields = tf.io.decode_raw(tf.strings.substr(encoded, _BMP_FIELDS_AT, 16), tf.int32)
    pixels_start, _, width, height = tf.unstack(fields, 4)

    # The op fails if anything, such as a colour profile, follows the pixels.
    row_bytes = (width * bit_depth + 31) // 32 * 4
    pixels_end = pixels_start + row_bytes * tf.abs(height)
    decode = functools.partial(tf.io.decode_bmp, tf.strings.substr(encoded, 0, pixels_end))

    def apply_palette() -> tf.Tensor:
        # The op returns an 8-bit file's indices as if they were grey levels.
        palette = head[info_header_end:][:1024]
        colours = tf.reshape(palette, [256, 4])[:, 2::-1]  # From BGRX to RGB.
        indices = decode(channels=3)[..., 0]
        return tf.gather(tf.cast(colours, tf.uint8), tf.cast(indices, tf.int32))

    # A fourth byte is padding, unless the header has a mask for it.
    has_masks = tf.equal(head[_BMP_COMPRESSION_AT], _BMP_BIT_FIELDS)
    has_masks &= info_header_end > _BMP_ALPHA_MASK_AT
    has_alpha = has_masks & tf.equal(head[_BMP_ALPHA_MASK_AT + 3], 255)
    cases = [(tf.equal(bit_depth, 8), apply_palette), (has_alpha, lambda: decode(channels=4))]
    return tf.case(cases, default=lambda: decode(channels=3))


def _decode_gif(encoded: tf.Tensor) -> tf.Tensor:
    def first_frame(content: tf.Tensor) -> tf.Tensor:
        return tf.io.decode_image(content, expand_animations=False)

    # The op makes transparent pixels black. With white palettes, it therefore returns the alpha.
    whitened = _whiten_palette(encoded, read_bytes(encoded, _GIF_FLAGS_AT, 1)[0], _GIF_PALETTE_AT)
    parts = headers.split(whitened, headers.GIF_FRAME_CONTROL, most=1)
    frame = read_bytes(parts[-1], 0, _GIF_FRAME_PALETTE_AT)
    pixels = first_frame(encoded)

    def with_alpha() -> tf.Tensor:
        flags = tf.where(tf.equal(frame[_GIF_FRAME_AT], ord(",")), frame[_GIF_FRAME_FLAGS_AT], 0)
        rest = _whiten_palette(parts[-1], flags, _GIF_FRAME_PALETTE_AT)
        alpha = first_frame(tf.strings.join([parts[0], rest], headers.GIF_FRAME_CONTROL))
        return tf.concat([pixels, alpha[..., :1]], axis=-1)

    is_transparent = (tf.size(parts) > 1) & tf.equal(frame[0] % 2, 1)
    return tf.cond(is_transparent, with_alpha, lambda: pixels)


def _whiten_palette(content: tf.Tensor, flags: tf.Tensor, start: int) -> tf.Tensor:
    """Overwrites the GIF palette at `start`, if `flags` say that there is one, and how long."""
    length = flags // 128 * 3 * 2 ** (flags % 8 + 1)
    white = tf.strings.substr(b"\xff" * 768, 0, length)
    rest = tf.strings.substr(content, start + length, tf.strings.length(content))
    return tf.strings.join([tf.strings.substr(content, 0, start), white, rest])


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        swapped = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
        # Orientations 1 to 4, and again 5 to 8, mirror no axis, the columns, both, the rows.
        is_mirrored = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
        return tf.reverse(swapped, tf.where(is_mirrored)[:, 0])

    is_turned = (orientation > 1) & (orientation <= 8)
    return tf.cond(is_turned, turn, lambda: pixels)


def _as_rgb(pixels: tf.Tensor) -> tf.Tensor:
    """Turns grey, RGB or RGBA pixels [H, W, C] into RGB."""
    is_grey = tf.equal(tf.shape(pixels)[-1], 1)
    alpha = pixels[..., 3:]
    is_transparent = (tf.reduce_min(alpha) < 255) & (tf.reduce_max(alpha) > 0)
    return tf.case(
        [
            (is_grey, lambda: tf.tile(pixels, [1, 1, 3])),
            (is_transparent, lambda: _flatten(pixels)),
        ],
        default=lambda: pixels[..., :3],
    )


def _flatten(rgba: tf.Tensor) -> tf.Tensor:
    """Lays RGBA pixels on a background against which they can be seen."""
    greatest_alpha = tf.cast(tf.reduce_max(rgba[..., 3]), tf.float32)
    opaque = tf.where(greatest_alpha <= DARK, greatest_alpha, 255.0)
    blend = tf.function(_blend, autograph=False)  # So that the graph holds it once.
    on_white = blend(rgba, tf.constant(255.0), opaque)
    has_vanished = tf.reduce_min(on_white) >= 255 - DARK
    return tf.cond(has_vanished, lambda: blend(rgba, tf.constant(0.0), opaque), lambda: on_white)


def _blend(rgba: tf.Tensor, background: tf.Tensor, opaque: tf.Tensor) -> tf.Tensor:
    """Lays RGBA pixels on a grey level, a strip of rows at a time. `opaque` is the full alpha."""
    height = tf.shape(rgba)[0]
    width = tf.shape(rgba)[1]
    strip_height = _PIXELS_PER_STRIP // width + 1
    strip_count = (height + strip_height - 1) // strip_height

    def add_strip(index: tf.Tensor, strips: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        top = index * strip_height
        strip = tf.cast(rgba[top : top + strip_height], tf.float32)
        ink = background - strip[..., :3]
        opacity = strip[..., 3:] / opaque
        blended = tf.cast(background + 0.5 - ink * opacity, tf.uint8)  # The half rounds it.
        return index + 1, strips.write(index, blended)

    empty = tf.TensorArray(tf.uint8, strip_count, infer_shape=False, element_shape=(None, None, 3))
    _, strips = tf.while_loop(
        lambda index, _: index < strip_count, add_strip, (0, empty), parallel_iterations=1
    )
    return strips.concat()
