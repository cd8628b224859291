import shutil
import subprocess
import sys
import zipfile

import pytest

pytestmark = pytest.mark.slow


def test_the_wheel_holds_the_package_its_data_and_the_configs_and_nothing_else(
    repository, tmp_path
):
    clone = tmp_path / "clone"
    for folder in ("fisher_da_tf", "configs", "tests", "benchmarks", "examples"):
        shutil.copytree(
            repository / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", "train.py", "export.py"):
        shutil.copy(repository / name, clone)
    (unlisted := clone / "fisher_da_tf" / "data" / "unlisted").mkdir()
    for name in ("__init__.py", "table.csv"):
        (unlisted / name).touch()
    package = (path for path in (clone / "fisher_da_tf").rglob("*") if path.is_file())
    expected = {path.relative_to(clone).as_posix() for path in package}
    expected |= {f"fisher_da_tf/configs/{path.name}" for path in (clone / "configs").iterdir()}

    command = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, clone]
    built = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if "No matching distribution found for setuptools" in built.stdout:
        pytest.skip("The build's own setuptools cannot be downloaded.")
    assert built.returncode == 0, built.stdout
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        found = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert found == expected
    assert {"fisher_da_tf/configs/fast.yaml", "fisher_da_tf/report/page.html"} <= found
