"""A Gaussian process that corrects scores by their errors at the labelled rows."""

import dataclasses

import numpy as np
from scipy import linalg


@dataclasses.dataclass(frozen=True, eq=False)
class Process:
    """For N rows, T of which have a label."""

    rows: np.ndarray  # [T], the labelled ones
    kernel: np.ndarray  # [N, T]
    precision: np.ndarray  # [T, T], the inverse of the labels' covariance

    @classmethod
    def of(cls, rows: np.ndarray, kernel: np.ndarray, noise: float) -> "Process":
        """`noise` is the variance of a label that no other row shares."""
        covariance = kernel[rows]
        covariance[np.diag_indices(len(rows))] += noise
        return cls(rows, kernel, linalg.inv(covariance, overwrite_a=True, assume_a="pos"))

    def correct(self, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns `scores` [N, K] moved towards `truth` [T, K]. No label moves its own row."""
        weights = self.precision @ (truth - scores[self.rows])
        corrected = scores + self.kernel @ weights
        corrected[self.rows] = truth - weights / self.precision.diagonal()[:, None]
        return corrected
