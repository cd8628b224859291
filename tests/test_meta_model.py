"""The script that fits the meta-model, and `benchmark` on a folder of families."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import drift_model
from benchmarks.meta_model.__main__ import main
from benchmarks.meta_model.regressions import Sample, fit_margin
from fisher_da_tf.adaptation.meta_model import packaged

pytestmark = pytest.mark.slow


def write_family(folder, seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(4, 5))
    folder.mkdir(parents=True, exist_ok=True)
    for name, shift in {"new": 0.7, "old": 0}.items():
        labels = np.arange(80) % 4
        rows = centres[labels] + rng.normal(shift, 0.7, (80, 5))
        table = pd.DataFrame(rows, columns=[*"abcde"]).assign(label=labels)
        table.to_csv(folder / f"{name}.csv", index=False)


def test_a_family_has_no_say_in_the_model_that_scores_it(tmp_path, capsys):
    def fit(name, *flags):
        folders = [f"--data={tmp_path / 'data'}", f"--workdir={tmp_path / 'work'}"]
        main([*folders, f"--output={tmp_path / name}", "--jobs=1", *flags])
        return [(tmp_path / x).read_text("utf-8") for x in (name, "work/left_out/first.json")]

    for seed, family in enumerate(["first", "second", "third"]):
        write_family(tmp_path / "data" / family, seed)
    write_family(tmp_path / "suite/first", 0)
    whole, without_first = fit("one.json", f"--suite={tmp_path / 'suite'}")
    assert json.loads(whole).keys() == vars(packaged()).keys()
    printed = capsys.readouterr().out
    for row in ("Real tasks", "discriminant", "first: old→new", "Extra trees", "skada's CORAL"):
        assert f"| {row} | " in printed
    assert "| Runs | 2 |" in printed

    write_family(tmp_path / "data/first", 9)
    changed, still_without_first = fit("two.json", "--no_training")
    assert changed != whole
    assert still_without_first == without_first


def test_a_family_has_no_say_in_the_drift_model_that_scores_it(tmp_path, capsys):
    def fit():
        paths = {"data": "data", "workdir": "work", "output": "all.json", "suite": "suite"}
        flags = [f"--{flag}={tmp_path / name}" for flag, name in paths.items()]
        drift_model.main([*flags, "--configs", str(tmp_path / "quick.yaml")])
        return [(tmp_path / x).read_text() for x in ("all.json", "work/left_out/drift/first.json")]

    (tmp_path / "quick.yaml").write_text("steps: 50")
    (tmp_path / "work/left_out").mkdir(parents=True)
    for seed, family in enumerate(["first", "second"]):
        write_family(tmp_path / "data" / family, seed)
        (tmp_path / f"work/left_out/{family}.json").write_text(packaged().to_json())
    write_family(tmp_path / "suite/first", 0)
    whole, without_first = fit()
    printed = capsys.readouterr().out
    for row in ("Drifted: a loss of over 10 points", "The range holds: fresh"):
        assert re.search(rf"\| {row} \| \d", printed)

    write_family(tmp_path / "data/first", 9)
    changed, still_without_first = fit()
    assert changed != whole
    assert still_without_first == without_first


def test_a_margin_holds_its_share_and_follows_the_errors_size():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(-4, -1, 2000)
    errors = np.exp(sizes) * rng.normal(size=2000)
    samples = [
        Sample({"size": size}, error, 1.0) for size, error in zip(sizes, errors, strict=True)
    ]
    margin = fit_margin(samples[:1000], tail=0.05)
    low, high = np.transpose([margin.around(0, each.signals) for each in samples])
    assert np.mean(
        (low <= errors) & (errors <= high), where=np.arange(2000) >= 1000
    ) == pytest.approx(0.9, abs=0.03)
    assert high.max() > 5 * high.min()
