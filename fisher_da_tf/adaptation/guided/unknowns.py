"""Each target row's probability of belonging to no class, once a few rows have labels."""

import numpy as np

from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.adaptation.guided.gaussian_process import Process
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.guided.scoring import score
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

_LOCAL_POWER = 2  # Of the kernel, which leaves a label only the rows around it.
_LOCAL_NOISE = 0.1
# Of the target's mean doubt. Labelled rows with less were picked as known.
_FAIR_DOUBT = (0.5, 0.9)
_FAIR_SIZE = (2, 8)  # Fewer labels than this may all be known by luck.


@on_one_thread
def guide_unknowns(
    target: np.ndarray, target_labels: np.ndarray, unguided: np.ndarray
) -> np.ndarray:
    """Returns each row's probability [N] of being of no class, which is 1 or 0 on labelled rows.

    Args:
        target: [N, D].
        target_labels: [N], class numbers, `NO_CLASS` or `UNLABELLED`. A class that the source
            lacks is as known as any other.
        unguided: [N], the probabilities without those labels.
    """
    rows = np.flatnonzero(target_labels != UNLABELLED)
    if not len(rows):
        return unguided
    unknown = target_labels[rows] == NO_CLASS
    kernel = Kernel.of(target)
    taught = np.stack([1 - unguided, unguided], axis=1).astype("float32")
    closed = np.broadcast_to(np.array([1, 0], "float32"), taught.shape)  # As a source model says.
    everywhere = score(kernel, taught, closed, rows, unknown.astype(int))[:, 1]
    covariance = kernel.between(slice(None), rows) ** _LOCAL_POWER
    local = Process.of(rows, covariance, _LOCAL_NOISE)
    around = local.correct(unguided[:, None], unknown[:, None])[:, 0]
    probabilities = np.clip(
        around + _fairness(unguided, rows, unknown) * (everywhere - around), 0, 1
    )
    probabilities[rows] = unknown
    return probabilities


def _fairness(unguided: np.ndarray, rows: np.ndarray, unknown: np.ndarray) -> float:
    """From 0 to 1: how far the labels speak for the whole target.

    Labels that are all of one kind may come from someone who skipped the other kind.
    """
    if unknown.any():
        return float(not unknown.all())
    doubt = (unguided[rows].mean() + 1e-6) / (unguided.mean() + 1e-6)
    return float(np.interp(doubt, _FAIR_DOUBT, (0, 1)) * np.interp(len(rows), _FAIR_SIZE, (0, 1)))
