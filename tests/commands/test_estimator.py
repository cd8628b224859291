"""`AdaptiveClassifier` among scikit-learn's own tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fisher_da_tf as fda

pytestmark = pytest.mark.slow


def small(**settings):
    return fda.AdaptiveClassifier(steps=40, bottleneck=16, **settings)


def test_scikit_learns_own_checks_pass():
    rounding = "It asks for 7 digits, and float32 rounds by a row's place in its batch."
    excused = {f"check_methods_{kind}_invariance": rounding for kind in ("sample_order", "subset")}
    results = check_estimator(small(), expected_failed_checks=excused, on_fail=None, on_skip=None)
    failed = {x["check_name"]: x["exception"] for x in results if x["status"] == "failed"}
    assert len(results) > 40 and not failed


def test_a_frame_from_fit_to_export(bookings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, target = bookings(300), bookings(200, seed=1)
    target.index = target.index[::-1] * 2
    y, truth = source.pop("label"), target.pop("label")
    classifier = small().fit(source, y, X_target=target)
    assert not list(tmp_path.iterdir())
    answers = classifier.predict(target)
    assert answers.index.equals(target.index) and np.mean(answers == truth) > 0.95
    assert classifier.verdict_.headline[:20] in classifier._repr_html_()

    copy = pickle.loads(pickle.dumps(classifier))
    shuffled = target[target.columns[::-1]]
    np.testing.assert_allclose(copy.predict_proba(shuffled), classifier.predict_proba(target))
    some = classifier.predict_proba(target[::-3])
    np.testing.assert_allclose(some, classifier.predict_proba(target)[::-3], atol=1e-5)
    assert list(fda.load(copy.export("served")).predict(target).labels) == answers.tolist()
    assert not hasattr(clone(classifier), "classes_")

    fda.train(source=(source, y), target=target, workdir="run", steps=40, bottleneck=16)
    confidences = pd.read_csv("run/predictions.csv").confidence
    np.testing.assert_allclose(classifier.predict_proba(target).max(1), confidences, atol=1e-3)


@pytest.mark.parametrize("count", [120, 100], ids=["as many as X", "fewer"])
def test_the_target_is_routed(blobs, count):
    x, y = blobs(120).values()
    target, truth = blobs(count, shift=3, seed=1).values()
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), small(), transform_input=["X_target"])
        assert pipeline.fit(x, y, X_target=target).score(target, truth) > 0.9
        assert len(cross_val_score(small(), x, y, cv=2, params={"X_target": x[:count]})) == 2
        search = GridSearchCV(small(), {"seed": [1]}, cv=2, error_score="raise")
        assert search.fit(x, y, X_target=target).score(target, truth) > 0.9


def test_image_files(photos):
    source, target = (sorted(photos[name].glob("*/*.jpg")) for name in ("source", "target"))
    classifier = small(backbone=photos["backbone"])
    classifier.fit(source, [path.parent.name for path in source], X_target=target)
    assert classifier.score(target, [path.parent.name for path in target]) > 0.9


def test_it_prints_nothing(repository, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    script = (
        "import fisher_da_tf as fda, pickle, tempfile\n"
        "X = [[0, 1], [1, None], [5, 1], [6, 1]] * 9\n"
        "model = fda.AdaptiveClassifier(steps=5).fit(X, [0, 0, 1, 1] * 9, X_target=X)\n"
        "pickle.loads(pickle.dumps(model)).predict(X)\n"
        "with tempfile.TemporaryDirectory() as folder: model.export(folder)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=repository, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
