"""Fitting a model's confidence to the chance that its answers are right."""

import numpy as np
from scipy import optimize, special

_SHARPNESS = (0.05, 4.0)
_MOST_DOUBT = 0.99  # At 1, the classes would lose their order.


def fit_calibration(probabilities: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """Returns the `sharpness` and `doubt` of a `Calibration`.

    For each sharpness, the doubt is what makes the mean confidence the mean chance. The sharpness
    is then the one that tells sure answers from unsure ones best.

    Args:
        probabilities: [N, K], the classifier's own.
        chances: [N], that the likeliest class of each row is right.
    """
    logits, even = np.log(probabilities + np.float32(1e-30)), 1 / probabilities.shape[1]

    def fit(log_sharpness: float) -> tuple[float, float]:
        tops = special.softmax(np.float32(np.exp(log_sharpness)) * logits, axis=1).max(axis=1)
        excess = (tops.mean() - chances.mean()) / max(tops.mean() - even, 1e-9)
        doubt = float(np.clip(excess, 0, _MOST_DOUBT))
        return float(np.mean((tops + doubt * (even - tops) - chances) ** 2)), doubt

    best = optimize.minimize_scalar(
        lambda x: fit(x)[0], bounds=np.log(_SHARPNESS), method="bounded", options={"xatol": 0.02}
    )
    return float(np.exp(best.x)), fit(best.x)[1]
