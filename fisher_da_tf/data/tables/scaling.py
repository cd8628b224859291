"""What stands for a missing number, and how numbers are standardised."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

_WILD = 10.0  # A cell is wild this many times the range of most cells away from them.
_TELLING_GAPS = 1e-3  # The p-value below which gaps are taken to depend on the class.
_GAP_DEVIATIONS = 3.0


def robust_moments(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's mean and standard deviation [D], without its wild cells or gaps."""
    moments = []
    for column in vectors.T:
        values = column[~np.isnan(column)].astype("float64")
        for share in (0.1, 0.01):  # The second serves a column that is mostly one value.
            low, high = np.quantile(values, (share, 1 - share), method="nearest")
            if low < high:
                reach = _WILD * (high - low)
                values = values[(low - reach <= values) & (values <= high + reach)]
                break
        moments.append((values.mean(), values.std()))
    means, deviations = np.array(moments).reshape(-1, 2).T
    return means, deviations


def medians(vectors: np.ndarray) -> np.ndarray:
    """Returns each column's median, or NaN if it has no value."""
    found = []
    for column in vectors.T:
        known = column[~np.isnan(column)]
        found.append(np.median(known) if len(known) else np.nan)
    return np.array(found, "float32")


def telling_fills(
    sources: Sequence[np.ndarray], labels: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Returns [D]: an outlying value for each column whose gaps tell of the class, and else NaN.

    A target with far more gaps has them for its own reason, such as a test that it never makes.
    """
    fills = np.full(target.shape[1], np.nan, "float32")
    for index in range(target.shape[1]):
        column = np.concatenate([source[:, index] for source in sources])
        is_gap = np.isnan(column)
        share = is_gap.mean()
        if not 0 < share < 1 or np.isnan(target[:, index]).mean() > min(2 * share + 0.05, 0.95):
            continue
        counts = stats.contingency.crosstab(is_gap, labels).count
        if stats.chi2_contingency(counts).pvalue < _TELLING_GAPS:
            (mean,), (deviation,) = robust_moments(column[:, None])
            fills[index] = mean - _GAP_DEVIATIONS * deviation
    return fills
