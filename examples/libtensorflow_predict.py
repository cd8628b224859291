"""Labels images with a SavedModel through TensorFlow's C library, the runtime inside Serving.

It needs no Python package. A program in C, Go or Rust makes the same calls. It sends files as they
are, so convert any that are not in sRGB first, as `served_bytes` in pictures.py does.

python examples/libtensorflow_predict.py path/to/libtensorflow.so serving/1 photo.jpg other.png
"""

import ctypes
import sys
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

TF_STRING = 7
STRING_SIZE = 24
POINTERS = """
    NewStatus NewGraph NewBuffer NewSessionOptions LoadSessionFromSavedModel GraphOperationByName
    AllocateTensor TensorData StringGetDataPointer
"""


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class Port(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Pointer(c_void_p):
    """Unlike its base, ctypes returns this as it is, and not as an integer."""


def fields(message: bytes, wanted: int) -> Iterator[bytes]:
    """Yields a protocol buffer's fields of one number. Those read here hold no fixed-size field."""
    rest = iter(message)

    def number() -> int:
        byte = next(rest, 0)
        return byte if byte < 128 else byte - 128 + (number() << 7)

    while key := number():
        size = number()
        value = bytes(next(rest) for _ in range(size)) if key & 7 == 2 else b""
        if key >> 3 == wanted:
            yield value


def entries(message: bytes, wanted: int) -> dict[bytes, bytes]:
    """Returns one of its maps."""
    return {next(fields(x, 1)): next(fields(x, 2)) for x in fields(message, wanted)}


def main(library: str, version: str, *paths: str) -> None:
    tf = ctypes.CDLL(library)
    for name in POINTERS.split():
        getattr(tf, f"TF_{name}").restype = Pointer
    tf.TF_Message.restype = c_char_p
    status = tf.TF_NewStatus()
    graph = tf.TF_NewGraph()
    described = tf.TF_NewBuffer()

    def check() -> None:
        if tf.TF_GetCode(status):
            raise SystemExit(tf.TF_Message(status).decode())

    place = tf.TF_NewSessionOptions(), None, version.encode(), byref(c_char_p(b"serve")), 1
    session = tf.TF_LoadSessionFromSavedModel(*place, graph, described, status)
    check()
    buffer = Buffer.from_address(described.value)
    signature = entries(ctypes.string_at(buffer.data, buffer.length), 5)[b"serving_default"]
    tensors = entries(signature, 1) | entries(signature, 2)

    def port(key: bytes) -> Port:
        operation, index = next(fields(tensors[key], 1)).split(b":")
        return Port(tf.TF_GraphOperationByName(graph, operation), int(index))

    fetches = (Port * 2)(port(b"label"), port(b"confidence"))
    feed = tf.TF_AllocateTensor(TF_STRING, byref(c_int64(1)), 1, c_size_t(STRING_SIZE))
    tf.TF_StringInit(tf.TF_TensorData(feed))
    for path in paths:
        content = Path(path).read_bytes()
        outputs = (Pointer * 2)()
        tf.TF_StringCopy(tf.TF_TensorData(feed), content, c_size_t(len(content)))
        inputs = byref(port(b"image_bytes")), byref(feed), 1
        tf.TF_SessionRun(session, None, *inputs, fetches, outputs, 2, None, 0, None, status)
        check()
        text, number = map(tf.TF_TensorData, outputs)
        label = ctypes.string_at(tf.TF_StringGetDataPointer(text), tf.TF_StringGetSize(text))
        print(f"{path}\t{label.decode()}\t{c_float.from_address(number.value).value:.4f}")
        for tensor in outputs:
            tf.TF_DeleteTensor(tensor)


if __name__ == "__main__":
    main(*sys.argv[1:])
