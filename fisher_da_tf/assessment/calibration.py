"""Fitting a model's confidence to the probability that its predictions are right."""

import numpy as np
from scipy import optimize, special

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.unknown.finding import UNKNOWN_ABOVE
from fisher_da_tf.fitted import Fitted

_SHARPNESS = (0.05, 4.0)
_MOST_DOUBT = 0.99  # At 1, the classes would lose their order.


def calibrate(fitted: Fitted, ensemble: Ensemble, count: int | None = None) -> tuple[float, float]:
    """Fits a stage's confidences to the ensemble's probabilities, on the first `count` rows."""
    rows = np.arange(len(fitted.probabilities))[:count]
    right = ensemble.probabilities[rows, fitted.classes[rows]]
    if ensemble.method.expects_unknown:
        # The model's gate brings its own factor for the probability that an example is unknown.
        unknown = ensemble.unknown[rows]
        rows = rows[unknown <= max(UNKNOWN_ABOVE, unknown.min())]
    else:
        right = right * ensemble.known[rows]
    return fit_calibration(fitted.probabilities[rows], right[rows])


def fit_calibration(probabilities: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Returns the `sharpness` and `doubt` of a `Calibration`.

    For each sharpness, the doubt is what makes the mean confidence the mean of `right`. The
    sharpness is then the one that best tells likely predictions from unlikely ones.

    Args:
        probabilities: [N, K], the classifier's own.
        right: [N], the probability that the likeliest class of each row is right.
    """
    logits = np.log(probabilities + np.float32(1e-30))
    even = 1 / probabilities.shape[1]

    def fit(log_sharpness: float) -> tuple[float, float]:
        tops = special.softmax(np.float32(np.exp(log_sharpness)) * logits, axis=1).max(axis=1)
        excess = (tops.mean() - right.mean()) / max(tops.mean() - even, 1e-9)
        doubt = float(np.clip(excess, 0, _MOST_DOUBT))
        return float(np.mean((tops + doubt * (even - tops) - right) ** 2)), doubt

    best = optimize.minimize_scalar(
        lambda x: fit(x)[0], bounds=np.log(_SHARPNESS), method="bounded", options={"xatol": 0.02}
    )
    return float(np.exp(best.x)), fit(best.x)[1]
