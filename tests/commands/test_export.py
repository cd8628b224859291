"""What `export` measures."""

import shutil

import pytest

from fisher_da_tf.commands.export import export

pytestmark = pytest.mark.slow


def test_an_export_is_timed_even_if_the_target_is_gone(photos, train, tmp_path):
    data = shutil.copytree(photos["target"], tmp_path / "data")
    train("run", photos, target=data, steps=2)
    shutil.rmtree(data)
    exported = export(str(tmp_path / "run"), format="litert")
    assert exported.megabytes == exported.path.stat().st_size / 1e6
    assert exported.milliseconds > 0
    assert (exported.compared, exported.takes_images) == (0, True)
