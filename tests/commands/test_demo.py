import json

import pytest

pytestmark = pytest.mark.slow


def test_the_demo_adapts_far_beyond_its_source(run, tmp_path):
    printed = run("train", config="demo", workdir=tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["target_accuracy"] > results["source_only_accuracy"] + 0.2
    assert "Adaptation seems to have helped." in printed
