import dataclasses

import numpy as np
import pytest

from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.threshold import choose_threshold
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.report.page import write_report
from fisher_da_tf.report.summary import Embedding, RunSummary
from tests.report import browser

HEALTHY = Verdict(
    majority_accuracy=0.4,
    outcome="helped",
    headline="Adaptation seems to have helped.",
    reason="The teachers agree on most of the answers that changed.",
    accuracy=Estimate(0.86, 0.9, 0.94),
    advice="export",
    warnings=[],
)


@pytest.fixture(scope="session")
def make_summary():
    """Builds a healthy, unlabelled run whose row i is answered as class i % classes.

    Confidence falls with the row, and the source-only model differs on the first six rows. The
    first `sampled` rows have features, and the next class as an unlikely rival. Any field of the
    summary or of its verdict can be overridden, and `labels` are the target's true classes.
    """

    def make(classes=4, rows=60, sampled=12, labels=None, **fields):
        predictions = np.asarray(fields.pop("predictions", np.arange(rows) % classes))
        confidences = fields.pop("confidences", np.linspace(0.99, 0.8, rows))
        following = (predictions + 1) % classes
        random = np.random.default_rng(0)
        centers = 10 * random.normal(size=(classes, 5))
        source_labels, sample = np.arange(max(20, sampled)) % classes, np.arange(min(rows, sampled))
        embedding = Embedding(
            centers[source_labels] + random.normal(size=(len(source_labels), 5)),
            centers[predictions[sample]] + random.normal(size=(len(sample), 5)),
            sample,
        )
        of_verdict = {name: fields.pop(name) for name in vars(HEALTHY) if name in fields}
        defaults = {
            "source_name": "studio",
            "target_name": "street",
            "class_names": [f"class{index}" for index in range(classes)],
            "unknown_name": None,
            "settings": {"steps": "300", "transfer": "mmd,coral"},
            "verdict": dataclasses.replace(HEALTHY, **of_verdict),
            "commands": {
                "review": "fisher-da label --workdir=run --suspects=50",
                "export": "fisher-da export --workdir=run --output='my model'",
                "check": "fisher-da label --workdir=run --count=50",
                "retrain": "fisher-da train --config=run/config.yaml --workdir=run-2",
                "source_only": "fisher-da train --fisher=none",
                "keep_adapted": "fisher-da train --validator=last",
                "allow_unknown": "fisher-da train --unknown=unknown",
                "learn_target": "fisher-da train --source=studio,street",
            },
            "source_only_estimate": (0.55, 0.8),
            "unknown_share": 0.03,
            "unknown_groups": [],
            "threshold": choose_threshold(confidences),
            "steps": [100, 200, 300],
            "losses": {"task": [1.0, 0.5, 0.2]},
            "validator": "information",
            "scores": [0.1, 0.4, 0.3],
            "selected_step": 200,
            "adapted": True,
            "source_only_selected": False,
            "source_counts": np.full(classes, 5),
            "source_labels": source_labels,
            "before": embedding,
            "after": embedding,
            "predictions": predictions,
            "confidences": confidences,
            "rivals": following[sample],
            "rival_probabilities": np.full(len(sample), 0.01),
            "source_only_predictions": np.where(np.arange(rows) < 6, following, predictions),
            "class_shares": np.full(classes, 1 / classes),
            "row_name": "street/{}.jpg".format,
            "load_image": lambda row: np.full((200, 400, 3), 4 * row % 256, np.uint8),
            "load_source_image": lambda index: np.full((90, 30, 3), 50 * index % 256, np.uint8),
            "measured": None,
            "measured_warning": None,
        }
        fields = defaults | fields
        if labels is not None:
            truth, earlier = Truth(np.asarray(labels), classes), fields["source_only_predictions"]
            fields["measured"] = truth.measure(predictions, confidences, earlier)
        return RunSummary(**fields)

    return make


@pytest.fixture(scope="session")
def make_report(make_summary, tmp_path_factory):
    """Writes the report of `make_summary(**fields)`, and returns its path."""

    def make(**fields):
        path = tmp_path_factory.mktemp("report") / "report.html"
        write_report(path, make_summary(**fields))
        return path

    return make


@pytest.fixture(scope="session")
def browse():
    return browser.browse
