"""The one image decoder of training, prediction and serving, in stock TensorFlow ops.

`image_files.py` knows what these ops cannot do, and refuses or warns of such files beforehand.
`converting.py` brings other formats into one of these.
"""

import functools

import tensorflow as tf

# An EXIF segment holds at most 64 KiB, and is among the first in its file.
_EXIF_WINDOW = 2**17
_ORIENTATION_TAG = 0x0112
_JPEG_RATIOS = (1, 2, 4, 8)
_BLENDED_AT_ONCE = 2**21  # Pixels. In float32, a whole large image would take gigabytes.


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

    def decode_rest() -> tf.Tensor:
        return tf.case(
            [
                (tf.equal(magic, b"\x89P"), lambda: _decode_png(encoded)),
                (tf.equal(magic, b"BM"), lambda: _decode_bmp(encoded)),
            ],
            default=lambda: _on_white(tf.io.decode_image(encoded, expand_animations=False)),
        )

    is_jpeg = tf.equal(magic, b"\xff\xd8")
    pixels = tf.cond(is_jpeg, lambda: _decode_jpeg(encoded, least_side), decode_rest)
    return tf.ensure_shape(pixels, [None, None, 3])


def _decode_jpeg(encoded: tf.Tensor, least_side: int | None) -> tf.Tensor:
    # The default method is off by several grey levels from what other libraries decode.
    decode = functools.partial(tf.io.decode_jpeg, encoded, 3, dct_method="INTEGER_ACCURATE")
    if least_side:
        room = tf.reduce_min(tf.io.extract_jpeg_shape(encoded)[:2]) // least_side
        choice = tf.reduce_sum(tf.cast(room >= _JPEG_RATIOS[1:], tf.int32))
        pixels = tf.switch_case(choice, [functools.partial(decode, x) for x in _JPEG_RATIOS])
    else:
        pixels = decode()
    head = tf.strings.substr(encoded, 0, _EXIF_WINDOW)
    parts = tf.raw_ops.StringSplitV2(input=[head], sep=b"Exif\0\0", maxsplit=1).values
    return tf.cond(
        tf.size(parts) > 1, lambda: _upright(pixels, _orientation(parts[-1])), lambda: pixels
    )


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    """Returns the orientation in the first directory of an EXIF block, or 0 if it has none."""
    big_endian = tf.equal(tf.strings.substr(exif, 0, 2), b"MM")

    def words(start: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        # Reading past the end gives zeros, so that a damaged block cannot fail the image.
        text = tf.strings.substr(exif, tf.minimum(start, tf.strings.length(exif)), 2 * count)
        pairs = tf.reshape(_bytes(text, 2 * count), [-1, 2])
        return tf.reduce_sum(pairs * tf.where(big_endian, [256, 1], [1, 256]), axis=1)

    directory = words(tf.where(big_endian, 6, 4), 1)[0]
    count = tf.maximum(words(directory, 1)[0], 1)
    entries = tf.reshape(words(directory + 2, 6 * count), [-1, 6])
    return tf.reduce_max(tf.where(tf.equal(entries[:, 0], _ORIENTATION_TAG), entries[:, 4], 0))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        swapped = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
        # Orientations 1 to 4, and again 5 to 8, mirror no axis, the columns, both, the rows.
        mirrored = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
        return tf.reverse(swapped, tf.where(mirrored)[:, 0])

    return tf.cond((orientation > 1) & (orientation <= 8), turn, lambda: pixels)


def _decode_png(encoded: tf.Tensor) -> tf.Tensor:
    # Only four channels bring out a transparent colour, but below 8 bits their alpha is wrong.
    bit_depth = _bytes(encoded, 25)[24]
    return _on_white(
        tf.cond(
            bit_depth < 8,
            lambda: tf.io.decode_png(encoded),
            lambda: tf.io.decode_png(encoded, channels=4),
        )
    )


def _decode_bmp(encoded: tf.Tensor) -> tf.Tensor:
    head = _bytes(encoded, 2048)
    start, _, width, height = tf.unstack(
        tf.io.decode_raw(tf.strings.substr(encoded, 10, 16), tf.int32), 4
    )
    # The op fails if anything, such as a colour profile, follows the pixels.
    end = start + (width * head[28] + 31) // 32 * 4 * tf.abs(height)
    pixels = tf.io.decode_bmp(tf.strings.substr(encoded, 0, end), channels=3)

    def apply_palette() -> tf.Tensor:
        # The op returns an 8-bit file's indices as if they were grey levels.
        palette = tf.reshape(head[14 + head[14] :][:1024], [256, 4])[:, 2::-1]
        return tf.gather(tf.cast(palette, tf.uint8), tf.cast(pixels[..., 0], tf.int32))

    return tf.cond(tf.equal(head[28], 8), apply_palette, lambda: pixels)


def _on_white(pixels: tf.Tensor) -> tf.Tensor:
    """Turns grey, RGB or RGBA pixels [H, W, C] into RGB."""
    channels = tf.shape(pixels)[-1]

    def blend() -> tf.Tensor:
        height, width = tf.shape(pixels)[0], tf.shape(pixels)[1]
        rows = _BLENDED_AT_ONCE // width + 1
        count = (height + rows - 1) // rows

        def add_strip(at: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            strip = tf.cast(pixels[at * rows : (at + 1) * rows], tf.float32)
            ink, opacity = 255 - strip[..., :3], strip[..., 3:] / 255
            return at + 1, done.write(at, tf.cast(255.5 - ink * opacity, tf.uint8))

        strips = tf.TensorArray(tf.uint8, count, infer_shape=False, element_shape=(None, None, 3))
        loop = tf.while_loop(
            lambda at, _: at < count, add_strip, (0, strips), parallel_iterations=1
        )
        return loop[1].concat()

    return tf.case(
        [
            (tf.equal(channels, 1), lambda: tf.tile(pixels, [1, 1, 3])),
            (tf.reduce_min(pixels[..., 3:]) < 255, blend),
        ],
        default=lambda: pixels[..., :3],
    )


def _bytes(text: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Returns the first `length` bytes as int32, padded with zeros."""
    return tf.cast(tf.io.decode_raw(text, tf.uint8, fixed_length=length), tf.int32)
