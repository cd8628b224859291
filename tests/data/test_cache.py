from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from fisher_da_tf.data.cache import ArrayCache, content_keys
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.extraction import extract
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

GREYS = [10, 20, 30, 40, 50]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for grey in GREYS:
        Image.new("L", (6, 6), grey).save(tmp_path / "images" / f"{grey}.bmp")
    return tmp_path / "images"


@pytest.fixture
def read(folder, tmp_path):
    """Returns each image's grey level, and the levels that the cache did not hold."""

    def read(before=lambda: None, limit=99):
        computed = []

        def brightness(pixels):
            if len(computed) >= limit:
                raise KeyboardInterrupt
            computed.extend(grey for grey in pixels[:, 0, 0, 0].tolist() if grey)
            return pixels[:, 0, 0, :1]

        domain, _ = read_domain(str(folder))
        keys, cache = content_keys(domain), ArrayCache(tmp_path / "cache", (1,), "float32")
        before()
        return extract(domain, keys, brightness, cache, 4, 2)[:, 0].tolist(), sorted(computed)

    return read


def test_an_image_is_computed_once_whatever_its_name(read, folder):
    assert read() == (GREYS, GREYS)
    (folder / "10.bmp").rename(folder / "60.bmp")
    assert read() == ([20, 30, 40, 50, 10], [])


def test_a_changed_image_is_never_served_stale(read, folder):
    read()
    Image.new("L", (6, 6), 99).save(folder / "30.bmp")
    assert read() == ([10, 20, 99, 40, 50], [99])


def test_an_image_that_changes_under_a_run_does_not_spoil_the_cache(read, folder):
    with pytest.raises(UserError, match=r"30\.bmp changed while"):
        read(before=lambda: Image.new("L", (6, 6), 99).save(folder / "30.bmp"))
    Image.new("L", (6, 6), 30).save(folder / "30.bmp")
    assert read()[0] == GREYS


def test_damaged_entries_are_rebuilt(read, tmp_path):
    read()
    cut, flipped, swapped, other, _ = tmp_path.glob("cache/*/*")
    cut.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x01")
    swapped.write_bytes(other.read_bytes())
    greys, computed = read()
    assert greys == GREYS and len(computed) == 3


def test_extraction_resumes(read):
    with pytest.raises(KeyboardInterrupt):
        read(limit=2)
    greys, computed = read()
    assert greys == GREYS and len(computed) == 3


def test_runs_share_a_cache(read):
    with ThreadPoolExecutor(4) as pool:
        assert [greys for greys, _ in pool.map(lambda _: read(), range(4))] == [GREYS] * 4


def test_arrays_with_equal_bytes_in_another_shape_have_other_keys(tmp_path):
    keys = []
    for shape in ((8, 16), (8, 16), (16, 8)):
        np.savez(path := tmp_path / f"{len(keys)}.npz", x=np.ones((2, *shape, 3), "uint8"))
        keys.append(content_keys(read_domain(str(path))[0])[0])
    assert keys[0] == keys[1] != keys[2]


def test_extraction_that_was_cut_short_gives_each_image_its_place_in_its_batch(tmp_path):
    domain = Domain.from_array("d", np.arange(11, dtype="uint8").reshape(11, 1, 1, 1).repeat(3, 3))
    keys, cache = content_keys(domain), ArrayCache(tmp_path, (), "float32")

    def places():
        return extract(domain, keys, lambda pixels: np.arange(len(pixels)), cache, 1, 4).tolist()

    unbroken = places()
    for entry in sorted(tmp_path.glob("*/*"))[6:]:
        entry.unlink()
    assert places() == unbroken
