"""Moving probabilities to other class shares."""

import numpy as np

from fisher_da_tf.adaptation.geometry import as_shares

_PRIOR_ROWS = 5  # The source's shares count as this many target rows a class.


def at_own_shares(probabilities: np.ndarray, source_shares: np.ndarray) -> np.ndarray:
    """Weighs a source model's probabilities by the shares that they find (Saerens et al., 2002).

    Nothing is better if only the shares have changed, and little is worse under a real shift.
    """
    likelihoods = probabilities / source_shares + 1e-9  # Numbers near underflow are slow.
    shares = source_shares
    for _ in range(30):
        masses = shares * (likelihoods.T @ (1 / (likelihoods @ shares)))
        shares = as_shares(masses + _PRIOR_ROWS * len(shares) * source_shares)
    return as_shares(likelihoods * shares)


def pull_shares(probabilities: np.ndarray, shares: np.ndarray, pull: float) -> np.ndarray:
    """Sinkhorn's scaling of classes towards `shares`: not at all at 0, and all the way at 1."""
    factors = np.ones_like(shares)
    for _ in range(10):
        found = probabilities.T @ (1 / (probabilities @ factors)) / len(probabilities)
        factors = (shares / np.maximum(found, 1e-12)) ** pull
    return as_shares(probabilities * factors)
