import numpy as np
import pytest

from fisher_da_tf.data.readers import arrays
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

RGB = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), dtype=np.uint8)
GREY = RGB[..., :1].repeat(3, axis=3)


@pytest.fixture
def read(tmp_path):
    def read(columns=None, **members):
        np.savez(tmp_path / "d.npz", **members)
        return read_domain(str(tmp_path / "d.npz"), columns=columns)

    return read


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (RGB, RGB),
        (RGB.transpose(0, 3, 1, 2), RGB),
        (RGB / 255, RGB),
        (RGB.astype(np.float32), RGB),
        (RGB.astype(np.int64), RGB),
        (RGB[..., 0], GREY),
        (RGB[:, None, :, :, 0], GREY),
    ],
)
def test_images_become_rgb_bytes(read, x, expected):
    domain, labels = read(x=x)
    np.testing.assert_array_equal(domain.array, expected, strict=True)
    assert labels is None and not domain.is_vectors


def test_vectors_keep_their_rows(read):
    domain = read(X=[[1, 2], [3, 4]], columns=["a", "b"])[0].take([1])
    np.testing.assert_array_equal(domain.array, np.float32([[3, 4]]), strict=True)
    assert (domain.ids, domain.columns, domain.is_vectors) == (("1",), ("a", "b"), True)


@pytest.mark.parametrize("y", [[1, 0], [1.0, 0.0], [[1], [0]], [[0, 1], [1, 0]], [b"1", b"0"]])
def test_labels_in_their_usual_forms(read, y):
    assert read(x=RGB, y=y)[1].values == ("1", "0")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"x": [[1, 2], [np.inf, 3]]}, "inf in row 1, column 0"),
        ({"x": [[1, 2]], "columns": ["a"]}, "has 2 columns, but the source has 1"),
        ({"x": RGB / 127.5 - 1}, "without normalisation"),
        ({"x": RGB / 100}, "without normalisation"),
        ({"x": np.zeros((2, 5, 6, 7))}, "1 or 3 channels"),
        ({"x": np.zeros((0, 4))}, r"shape \(0, 4\)"),
        ({"images": RGB}, "no array named x, only images"),
        ({"x": RGB, "y": [1, 2, 3]}, "x has 2 examples"),
        ({"x": RGB, "y": np.array(["a", None])}, "Python objects are never loaded"),
    ],
)
def test_unusable_arrays_are_refused(read, members, message):
    with pytest.raises(UserError, match=message):
        read(**members)


def test_a_damaged_file_is_refused(tmp_path):
    (tmp_path / "d.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(UserError, match=r"cannot be read as an \.npz"):
        read_domain(str(tmp_path / "d.npz"))


def test_the_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        read(x=RGB)
