"""`monitor`'s rules, on arrays."""

import json
import types

import numpy as np
import pytest
from scipy import special

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.columns import FEWEST, Histogram, moved_columns
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.monitoring import judge_batch
from fisher_da_tf.assessment.reference import Answered, Reference
from fisher_da_tf.assessment.succession import Earlier, compare_runs


def draw(size, seed, width=8, blur=0.0, shares=None):
    """Returns what a model makes of four classes, and the true ones."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, size, p=shares)
    vectors = 3 * (1 - blur) * np.eye(4, width)[labels] + rng.normal(size=(size, width))
    vectors[:, -1] += 3 * blur
    probabilities = special.softmax(3 * vectors[:, :4], axis=1)
    return Answered(vectors, probabilities.argmax(axis=1), probabilities.max(axis=1)), labels


def reference_of(sample, accuracy=(0.93, 0.955, 0.98), num_classes=4):
    verdict = types.SimpleNamespace(accuracy=Estimate(*accuracy), majority_accuracy=0.25)
    return Reference.from_json(Reference.of(sample, num_classes, verdict, {}).to_json())


def judge(reference, sample, *arguments):
    return judge_batch(reference, reference.observe([sample]), *arguments)


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize(("known", "size"), [(60, 1000), (500, 20), (500, 100), (500, 1000)])
def test_a_fresh_sample_seldom_counts_as_changed(width, known, size):
    changed = [
        judge(reference_of(draw(known, seed, width)[0]), draw(size, 100 + seed, width)[0]).changed
        for seed in range(30)
    ]
    assert sum(changed) <= 2


def test_a_change_matters_only_if_the_answers_suffer():
    reference = reference_of(draw(500, 0)[0])
    blurred, _ = draw(200, 1, blur=0.6)
    verdict = judge(reference, blurred)
    assert (verdict.drifted, verdict.passes) == (True, False)
    assert verdict.accuracy.expected < reference.accuracy.low - 0.05

    moved, _ = draw(1000, 1)
    moved.vectors[:, -1] += 0.5
    verdict = judge(reference, moved)
    assert (verdict.changed, verdict.drifted, verdict.action) == (True, False, "keep")
    assert not judge(reference, draw(1000, 1, shares=[0.7, 0.1, 0.1, 0.1])[0]).drifted


def test_rounding_is_no_change_however_large_the_batch():
    sample, _ = draw(20_000, 0)
    reference = reference_of(sample)
    sample.vectors[:, -1] += 0.04 * reference.distance**0.5
    assert not judge(reference, sample).changed


def test_a_batch_is_the_same_in_parts():
    reference = reference_of(draw(100, 0)[0])
    sample, _ = draw(50, 1, blur=0.3)
    parts = [Answered(*(x[rows] for x in sample)) for rows in (slice(7), slice(7, None))]
    for whole, joined in zip(reference.observe([sample]), reference.observe(parts), strict=True):
        np.testing.assert_allclose(whole, joined)


def test_check_rows_catch_labels_that_changed_their_meaning():
    reference = reference_of(draw(500, 0)[0])
    sample, labels = draw(300, 1)
    verdict = judge(reference, sample, Checks(np.arange(60), labels[:60] // 2), 0.9)
    assert verdict.accuracy.high < 0.5
    assert (verdict.changed, verdict.drifted) == (False, True)
    assert (verdict.bar.is_met, verdict.action) == (False, "adapt")


def test_check_rows_clear_a_change_that_cost_nothing():
    reference = reference_of(draw(500, 0)[0])
    sample, _ = draw(300, 1, blur=0.6)
    assert judge(reference, sample, Checks(np.arange(100), sample.classes[:100])).passes


@pytest.mark.parametrize(("bar", "passes"), [(0.5, True), (0.95, False), (0.999, False)])
def test_only_a_bar_that_is_met_passes(bar, passes):
    verdict = judge(reference_of(draw(500, 0)[0]), draw(300, 1)[0], None, bar)
    assert (verdict.passes, verdict.action) == (passes, "keep" if passes else "check")


@pytest.mark.parametrize("seed", range(20))
def test_no_centre_gives_an_example_away(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(FEWEST, 900)
    classes = rng.zipf(rng.uniform(1.01, 3), size) % 151 - 1
    sample = Answered(rng.normal(size=(size, 3)), classes, np.ones(size))
    reference = reference_of(sample, num_classes=150)
    assert reference.sizes.min() >= FEWEST
    assert np.isfinite(reference.observe([sample._replace(classes=classes[::-1])]).offset).all()


def test_columns_that_moved_are_named_and_described():
    def table(size, seed):
        rng = np.random.default_rng(seed)
        numbers = {name: rng.normal(50, 5, size) for name in ("same", "dead", "tenfold", "gone")}
        kinds = rng.choice(["red", "blue"], size, p=[0.7, 0.3]).astype(object)
        kinds[0] = "a person's name"
        return numbers | {"rare": 1.0 * (rng.random(size) < 0.01), "kind": kinds}

    before = {name: Histogram.of(cells) for name, cells in table(2000, 0).items()}
    assert "person" not in json.dumps(before)
    assert not any(moved_columns(before, table(100, seed)) for seed in range(1, 20))

    now = table(100, 1)
    now["dead"] *= 0
    now["tenfold"] *= 10
    now["gone"][:50] = np.nan
    now["kind"][now["kind"] == "red"] = "crimson"
    moved = {column.name: column for column in moved_columns(before, now)}
    assert [*moved] == ["dead", "tenfold", "kind", "gone"]
    assert moved["dead"].now == "nearly always 0"
    assert float(moved["tenfold"].now.split()[0]) == pytest.approx(500, rel=0.03)
    assert (moved["gone"].before, moved["gone"].now) == ("0% missing", "50% missing")


@pytest.mark.parametrize("size", [5, 20, 60, 100, 900])
def test_a_lone_number_leaves_no_trace(size):
    cells = np.zeros(size)
    cells[3] = 61_234
    assert Histogram.of(cells).moments == [0, 0]


@pytest.mark.parametrize(
    ("wrong_before", "wrong_now", "outcome"),
    [(10, 0, "better"), (0, 10, "worse"), (1, 0, "no_difference"), (4, 0, "cannot_tell")],
)
def test_two_runs_are_compared_by_a_sign_test(wrong_before, wrong_now, outcome):
    before, now = (1 * (np.arange(100) < count) for count in (wrong_before, wrong_now))
    arguments = Earlier("run", before), Estimate(0, 0.5, 1), now
    succession = compare_runs(*arguments, Checks(np.arange(50), np.zeros(50, int)))
    assert (succession.outcome, succession.changed) == (outcome, wrong_before + wrong_now)
    assert compare_runs(*arguments, None).outcome in ("no_difference", "cannot_tell")
