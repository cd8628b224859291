import numpy as np
import pytest

from fisher_da_tf.evaluation.truth import Truth
from fisher_da_tf.report.summary import Embedding, RunSummary


@pytest.fixture(scope="session")
def make_summary():
    """Builds a healthy run whose row i is rightly predicted as class i % classes.

    Confidence falls with the row, and the source-only model differs on the first six rows.
    `predictions` and any field of the summary can be overridden.
    """

    def make(classes=4, rows=60, predictions=None, **fields):
        labels = np.arange(rows) % classes
        predictions = labels if predictions is None else np.asarray(predictions)
        earlier = np.where(np.arange(rows) < 6, (predictions + 1) % classes, predictions)
        random = np.random.default_rng(0)
        centers = 10 * random.normal(size=(classes, 5))
        source_labels, sampled = np.arange(20) % classes, np.arange(min(rows, 12))
        embedding = Embedding(
            centers[source_labels] + random.normal(size=(20, 5)),
            centers[labels[sampled]] + random.normal(size=(len(sampled), 5)),
            sampled,
        )
        defaults = {
            "source_name": "studio",
            "target_name": "street",
            "class_names": [f"class{index}" for index in range(classes)],
            "settings": {"steps": 300, "transfer": ("mmd", "coral")},
            "steps": [100, 200, 300],
            "losses": {"task": [1.0, 0.5, 0.2]},
            "validator": "information",
            "scores": [0.1, 0.4, 0.3],
            "selected_step": 200,
            "source_only_selected": False,
            "source_labels": source_labels,
            "before": embedding,
            "after": embedding,
            "centers": centers,
            "adapted": True,
            "predictions": predictions,
            "confidences": np.linspace(0.99, 0.6, rows),
            "source_only_predictions": earlier,
            "estimated_accuracy": 0.9,
            "estimate_margin": 0.04,
            "source_only_estimated_accuracy": 0.8,
            "class_shares": np.bincount(predictions, minlength=classes) / rows,
            "target_ids": [f"street/{row}.jpg" for row in range(rows)],
            "load_image": lambda row: np.full((200, 300, 3), 4 * row % 256, np.uint8),
            "target_labels": labels,
        }
        fields = defaults | fields
        truth, earlier = fields.pop("target_labels"), fields["source_only_predictions"]
        is_scored = truth is not None and (truth >= 0).any()
        measured = Truth(truth, classes).measure(predictions, earlier) if is_scored else None
        return RunSummary(**fields, measured=measured)

    return make
