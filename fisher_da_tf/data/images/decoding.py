"""The one image decoder of training, prediction and serving.

It is part of every exported SavedModel, so it uses stock TensorFlow ops alone. That is why it
reads a few header fields by itself, where the rest of the package asks Pillow. `image_files.py`
refuses or warns of the files that these ops get wrong, and `converting.py` converts other formats.
"""

import functools

import tensorflow as tf

# An EXIF segment holds at most 64 KiB, and is among the first in its file.
_EXIF_WINDOW = 2**17
_ORIENTATION_TAG = 0x0112
_JPEG_RATIOS = (1, 2, 4, 8)
_PIXELS_PER_STRIP = 2**21  # In float32, a whole large image would take gigabytes.

# Where fields lie in a file, in bytes.
_PNG_BIT_DEPTH_AT = 24
_BMP_FIELDS_AT = 10
_BMP_INFO_HEADER_AT = 14
_BMP_BIT_DEPTH_AT = 28


def decode_image(encoded: tf.Tensor, least_side: int | None = None) -> tf.Tensor:
    """Decodes a JPEG, PNG, BMP, GIF or WebP file, told apart by content.

    A JPEG is turned upright, transparency is laid on white, and an animation gives its first frame.

    Args:
        encoded: The file's bytes, a scalar string.
        least_side: If given, a JPEG is decoded at the smallest of an eighth, a quarter, a half and
            all of its size at which neither side is shorter than this. That is faster.

    Returns:
        RGB pixels, uint8 [H, W, 3].
    """
    magic = tf.strings.substr(encoded, 0, 2)

    def decode_other_formats() -> tf.Tensor:
        return tf.case(
            [
                (tf.equal(magic, b"\x89P"), lambda: _decode_png(encoded)),
                (tf.equal(magic, b"BM"), lambda: _decode_bmp(encoded)),
            ],
            default=lambda: _on_white(tf.io.decode_image(encoded, expand_animations=False)),
        )

    is_jpeg = tf.equal(magic, b"\xff\xd8")
    pixels = tf.cond(is_jpeg, lambda: _decode_jpeg(encoded, least_side), decode_other_formats)
    return tf.ensure_shape(pixels, [None, None, 3])


def _decode_jpeg(encoded: tf.Tensor, least_side: int | None) -> tf.Tensor:
    # The default method is off by several grey levels from what other libraries decode.
    decode = functools.partial(tf.io.decode_jpeg, encoded, 3, dct_method="INTEGER_ACCURATE")
    if least_side:
        shorter_side = tf.reduce_min(tf.io.extract_jpeg_shape(encoded)[:2])
        is_allowed = shorter_side // least_side >= _JPEG_RATIOS[1:]
        choice = tf.reduce_sum(tf.cast(is_allowed, tf.int32))
        decoders = [functools.partial(decode, ratio) for ratio in _JPEG_RATIOS]
        pixels = tf.switch_case(choice, decoders)
    else:
        pixels = decode()

    head = tf.strings.substr(encoded, 0, _EXIF_WINDOW)
    parts = tf.raw_ops.StringSplitV2(input=[head], sep=b"Exif\0\0", maxsplit=1).values
    has_exif = tf.size(parts) > 1
    return tf.cond(has_exif, lambda: _upright(pixels, _orientation(parts[-1])), lambda: pixels)


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    """Returns the orientation in the first directory of an EXIF block, or 0 if it has none."""
    is_big_endian = tf.equal(tf.strings.substr(exif, 0, 2), b"MM")

    def read_words(start: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Reads 16-bit numbers. Those past the end are 0, so that damage cannot fail the image."""
        start = tf.minimum(start, tf.strings.length(exif))
        text = tf.strings.substr(exif, start, 2 * count)
        byte_pairs = tf.reshape(_first_bytes(text, 2 * count), [-1, 2])
        place_values = tf.where(is_big_endian, [256, 1], [1, 256])
        return tf.reduce_sum(byte_pairs * place_values, axis=1)

    # A directory is a count, and then six words for each entry: its tag first, its value fifth.
    directory = read_words(tf.where(is_big_endian, 6, 4), 1)[0]
    count = tf.maximum(read_words(directory, 1)[0], 1)
    entries = tf.reshape(read_words(directory + 2, 6 * count), [-1, 6])
    is_orientation = tf.equal(entries[:, 0], _ORIENTATION_TAG)
    return tf.reduce_max(tf.where(is_orientation, entries[:, 4], 0))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        swapped = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
        # Orientations 1 to 4, and again 5 to 8, mirror no axis, the columns, both, the rows.
        is_mirrored = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
        return tf.reverse(swapped, tf.where(is_mirrored)[:, 0])

    is_turned = (orientation > 1) & (orientation <= 8)
    return tf.cond(is_turned, turn, lambda: pixels)


def _decode_png(encoded: tf.Tensor) -> tf.Tensor:
    # Only four channels bring out a transparent colour, but below 8 bits their alpha is wrong.
    bit_depth = _first_bytes(encoded, _PNG_BIT_DEPTH_AT + 1)[_PNG_BIT_DEPTH_AT]
    pixels = tf.cond(
        bit_depth < 8,
        lambda: tf.io.decode_png(encoded),
        lambda: tf.io.decode_png(encoded, channels=4),
    )
    return _on_white(pixels)


def _decode_bmp(encoded: tf.Tensor) -> tf.Tensor:
    head = _first_bytes(encoded, 2048)
    bit_depth = head[_BMP_BIT_DEPTH_AT]
    fields = tf.io.decode_raw(tf.strings.substr(encoded, _BMP_FIELDS_AT, 16), tf.int32)
    pixels_start, _, width, height = tf.unstack(fields, 4)

    # The op fails if anything, such as a colour profile, follows the pixels.
    row_bytes = (width * bit_depth + 31) // 32 * 4
    pixels_end = pixels_start + row_bytes * tf.abs(height)
    pixels = tf.io.decode_bmp(tf.strings.substr(encoded, 0, pixels_end), channels=3)

    def apply_palette() -> tf.Tensor:
        # The op returns an 8-bit file's indices as if they were grey levels.
        info_header_bytes = head[_BMP_INFO_HEADER_AT]
        palette = head[_BMP_INFO_HEADER_AT + info_header_bytes :][:1024]
        colours = tf.reshape(palette, [256, 4])[:, 2::-1]  # From BGRX to RGB.
        return tf.gather(tf.cast(colours, tf.uint8), tf.cast(pixels[..., 0], tf.int32))

    return tf.cond(tf.equal(bit_depth, 8), apply_palette, lambda: pixels)


def _on_white(pixels: tf.Tensor) -> tf.Tensor:
    """Turns grey, RGB or RGBA pixels [H, W, C] into RGB."""
    is_grey = tf.equal(tf.shape(pixels)[-1], 1)
    is_transparent = tf.reduce_min(pixels[..., 3:]) < 255
    return tf.case(
        [
            (is_grey, lambda: tf.tile(pixels, [1, 1, 3])),
            (is_transparent, lambda: _blend_with_white(pixels)),
        ],
        default=lambda: pixels[..., :3],
    )


def _blend_with_white(rgba: tf.Tensor) -> tf.Tensor:
    """Lays RGBA pixels on white, a strip of rows at a time."""
    height = tf.shape(rgba)[0]
    width = tf.shape(rgba)[1]
    strip_height = _PIXELS_PER_STRIP // width + 1
    strip_count = (height + strip_height - 1) // strip_height

    def add_strip(index: tf.Tensor, strips: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        top = index * strip_height
        strip = tf.cast(rgba[top : top + strip_height], tf.float32)
        ink = 255 - strip[..., :3]
        opacity = strip[..., 3:] / 255
        blended = tf.cast(255.5 - ink * opacity, tf.uint8)  # The extra half rounds it.
        return index + 1, strips.write(index, blended)

    empty = tf.TensorArray(tf.uint8, strip_count, infer_shape=False, element_shape=(None, None, 3))
    _, strips = tf.while_loop(
        lambda index, _: index < strip_count, add_strip, (0, empty), parallel_iterations=1
    )
    return strips.concat()


def _first_bytes(text: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Returns the first `length` bytes as int32, padded with zeros."""
    return tf.cast(tf.io.decode_raw(text, tf.uint8, fixed_length=length), tf.int32)
