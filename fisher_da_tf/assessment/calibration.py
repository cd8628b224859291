"""Fitting a model's confidence to the probability that its predictions are right."""

import numpy as np
from scipy import optimize, special

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.fitted import Fitted

_SHARPNESS = (0.05, 4.0)
_ESTIMATE_WORTH = 3  # Check rows. It keeps a few of them from making every confidence 0 or 1.
_MOST_DOUBT = 0.99  # At 1, the classes would lose their order.


def calibrate(
    fitted: Fitted, ensemble: Ensemble, checks: Checks | None = None, count: int | None = None
) -> tuple[float, float]:
    """Fits a stage's confidences to the ensemble's probabilities, on the first `count` rows.

    Check rows then move their level.
    """
    rows = np.arange(len(fitted.probabilities))[:count]
    is_judged = ensemble.is_labelled[rows]
    rows = rows[is_judged | ~is_judged.any()]
    right = ensemble.probabilities[rows, fitted.classes[rows]]
    # With a gate, the model brings its own factor for the probability that an example is unknown.
    has_gate = ensemble.method.expects_unknown
    if not has_gate:
        right = right * (1 - ensemble.unknown[rows])
    if checks is not None:
        is_counted = checks.labels >= 0 if has_gate else ~checks.skipped
        right = _at_level(right, checks.right(fitted.classes)[is_counted])
    return fit_calibration(fitted.probabilities[rows], right)


def _at_level(right: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Shifts the log-odds of probabilities [N], until their mean is the share of `hits` [M]."""
    right = np.clip(right, 1e-4, 1 - 1e-4)
    level = (hits.sum() + _ESTIMATE_WORTH * right.mean()) / (len(hits) + _ESTIMATE_WORTH)
    odds = special.logit(right.astype("float64"))
    shift = optimize.brentq(lambda by: special.expit(odds + by).mean() - level, -30, 30)
    return special.expit(odds + shift)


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
