import subprocess
import sys

import pytest

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.versions import add_version, check_export_dir, versions


def write(folder):
    (folder / "saved_model.pb").touch()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_version_gets_the_number_after_the_highest(tmp_path):
    for name in ("9", "0010", "2024-notes"):
        (tmp_path / name).mkdir()
    assert add_version(tmp_path, write) == tmp_path / "11"
    assert [path.name for path in versions(tmp_path)] == ["9", "0010", "11"]
    assert add_version(tmp_path / "new" / "folder", write).name == "1"


def test_overlapping_exports_both_arrive(tmp_path):
    def write_around_another(folder):
        write(folder)
        assert add_version(tmp_path, write).name == "1"

    assert names(add_version(tmp_path, write_around_another)) == ["saved_model.pb"]
    assert names(tmp_path) == ["1", "2"]


@pytest.mark.slow
def test_a_killed_export_leaves_no_version_and_the_next_clears_up(tmp_path, repository):
    script = (
        "import os, pathlib, sys; from fisher_da_tf.serving.versions import add_version;"
        "add_version(pathlib.Path(sys.argv[1]), lambda folder: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path], cwd=repository).returncode == 9
    (leftover,) = names(tmp_path)
    assert leftover.startswith(".")
    add_version(tmp_path, write)
    assert names(tmp_path) == ["1"]


def test_a_file_or_a_version_is_no_export_dir(tmp_path):
    version = add_version(tmp_path, write)
    with pytest.raises(UserError, match="itself a SavedModel"):
        check_export_dir(version)
    with pytest.raises(UserError, match="is a file"):
        check_export_dir(version / "saved_model.pb")
