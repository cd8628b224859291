import subprocess
import sys
from pathlib import Path

import pytest

from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError


@pytest.mark.slow
def test_reading_does_not_import_tensorflow():
    code = (
        "import sys, fisher_da_tf.data.readers.reading, fisher_da_tf.data.classes;"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("name", "fix"), [("d.zip", "cannot be unpacked"), ("d.xlsx", "as CSV"), ("d.pkl", "as .npz")]
)
def test_other_formats_are_refused_with_the_fix(tmp_path, name, fix):
    (tmp_path / name).write_bytes(b"\x80")
    with pytest.raises(UserError, match=fix):
        read_domain(str(tmp_path / name))
