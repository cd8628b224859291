"""Reading the headers of image files with stock TensorFlow ops, for an exported model."""

import numpy as np
import tensorflow as tf

_HEAD_BYTES = 30  # In all formats but JPEG, these hold the width and the height.
# An EXIF segment holds at most 64 KiB, and is among the first in a JPEG.
_EXIF_WINDOW = 2**17
_EXIF_PREFIX = b"Exif\0\0"
_TIFF_MAGICS = (b"II*\0", b"MM\0*")
_ORIENTATION_TAG = 0x0112
GIF_FRAME_CONTROL = b"\x21\xf9\x04"


def read_bytes(text: tf.Tensor, start: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Returns `length` bytes as int32. Those past the end are 0."""
    part = tf.strings.substr(text, tf.minimum(start, tf.strings.length(text)), length)
    return tf.cast(tf.io.decode_raw(part, tf.uint8, fixed_length=length), tf.int32)


def split(text: tf.Tensor, marker: bytes, most: int = -1) -> tf.Tensor:
    """Returns the parts of a text before, between and after up to `most` markers."""
    return tf.raw_ops.StringSplitV2(input=[text], sep=marker, maxsplit=most).values


def pixel_count(encoded: tf.Tensor) -> tf.Tensor:
    """Returns how many pixels decoding a file would make, over all its frames, as float64."""
    head = tf.cast(read_bytes(encoded, 0, _HEAD_BYTES), tf.float64)

    def number(start: int, length: int, is_big_endian: bool = False) -> tf.Tensor:
        places = np.zeros(_HEAD_BYTES)
        places[start : start + length] = 256.0 ** np.arange(length)[:: -1 if is_big_endian else 1]
        return tf.reduce_sum(head * places)

    def frames(marker: bytes) -> tf.Tensor:
        return tf.cast(tf.maximum(tf.size(split(encoded, marker)) - 1, 1), tf.float64)

    def jpeg() -> tf.Tensor:
        return tf.reduce_prod(tf.cast(tf.io.extract_jpeg_shape(encoded)[:2], tf.float64))

    def png() -> tf.Tensor:
        return number(16, 4, is_big_endian=True) * number(20, 4, is_big_endian=True)

    def bmp() -> tf.Tensor:
        height = number(22, 4)  # It is negative if the rows start at the top.
        return number(18, 4) * tf.minimum(height, 2**32 - height)

    def gif() -> tf.Tensor:
        return number(6, 2) * number(8, 2) * frames(GIF_FRAME_CONTROL)

    def webp() -> tf.Tensor:
        extended = (number(24, 3) + 1) * (number(27, 3) + 1) * frames(b"ANMF")
        lossless = (number(21, 4) % 2**14 + 1) * (number(21, 4) // 2**14 % 2**14 + 1)
        lossy = (number(26, 2) % 2**14) * (number(28, 2) % 2**14)
        kind = read_bytes(encoded, 15, 1)[0]  # Of VP8X, VP8L or VP8.
        return tf.where(kind == ord("X"), extended, tf.where(kind == ord("L"), lossless, lossy))

    magic = tf.strings.substr(encoded, 0, 2)
    readers = {b"\xff\xd8": jpeg, b"\x89P": png, b"BM": bmp, b"GI": gif, b"RI": webp}
    cases = [(tf.equal(magic, start), reader) for start, reader in readers.items()]
    return tf.case(cases, default=lambda: tf.constant(0, tf.float64))


def jpeg_exif(encoded: tf.Tensor) -> tf.Tensor:
    """Returns a JPEG's bytes from the start of its EXIF block, or none if it has no such block."""
    parts = split(tf.strings.substr(encoded, 0, _EXIF_WINDOW), _EXIF_PREFIX, most=1)
    return tf.strings.reduce_join(parts[1:])


def chunk_exif(encoded: tf.Tensor, name: bytes, gap: int) -> tf.Tensor:
    """Does the same for a PNG or WebP, whose EXIF starts `gap` bytes after its chunk's name."""
    # Compressed pixels may spell the name by chance, but not also the start of a TIFF header.
    parts = split(encoded, name)[1:]
    lengths = tf.strings.length(parts)
    blocks = tf.strings.substr(parts, tf.minimum(gap, lengths), lengths)
    has_prefix = tf.equal(tf.strings.substr(blocks, 0, len(_EXIF_PREFIX)), _EXIF_PREFIX)
    blocks = tf.strings.substr(blocks, tf.where(has_prefix, len(_EXIF_PREFIX), 0), lengths)
    magics = tf.strings.substr(blocks, 0, 4)
    is_exif = tf.reduce_any(tf.equal(magics[:, None], _TIFF_MAGICS), axis=1)
    return tf.strings.reduce_join(tf.where(is_exif, blocks, b""))


def orientation(exif: tf.Tensor) -> tf.Tensor:
    """Returns the orientation in the first directory of an EXIF block, or 0 if it has none."""
    is_big_endian = tf.equal(tf.strings.substr(exif, 0, 2), b"MM")

    def read_words(start: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Reads 16-bit numbers. Those past the end are 0, so that damage cannot fail the image."""
        byte_pairs = tf.reshape(read_bytes(exif, start, 2 * count), [-1, 2])
        place_values = tf.where(is_big_endian, [256, 1], [1, 256])
        return tf.reduce_sum(byte_pairs * place_values, axis=1)

    # A directory is a count, and then six words for each entry: its tag first, its value fifth.
    directory = read_words(tf.where(is_big_endian, 6, 4), 1)[0]
    count = tf.maximum(read_words(directory, 1)[0], 1)
    entries = tf.reshape(read_words(directory + 2, 6 * count), [-1, 6])
    is_orientation = tf.equal(entries[:, 0], _ORIENTATION_TAG)
    return tf.reduce_max(tf.where(is_orientation, entries[:, 4], 0))
