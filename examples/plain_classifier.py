"""`FisherCenters` in an ordinary classifier, with one domain and the stock training step.

python examples/plain_classifier.py
"""

from typing import Any

import keras
import numpy as np
from sklearn.datasets import load_digits

import fisher_da_tf as fda


class Classifier(keras.Model):
    """Returns logits, and adds the Fisher loss of its features to the compiled loss."""

    def __init__(self, num_classes: int, width: int = 32) -> None:
        super().__init__()
        self.body = keras.Sequential([keras.layers.Dense(64, "relu"), keras.layers.Dense(width)])
        self.classifier = keras.layers.Dense(num_classes)
        self.centers = fda.FisherCenters(num_classes)
        self.centers.build((None, width))

    def call(self, x: Any) -> Any:
        return self.classifier(self.body(x))

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> Any:
        fisher = self.centers(self.body(x), y)
        return super().compute_loss(x, y, y_pred, sample_weight, training) + 0.1 * fisher


def main() -> float:
    """Returns the accuracy of the nearest centre on held-out digits."""
    keras.utils.set_random_seed(0)
    x, y = load_digits(return_X_y=True)
    x = (x / 16).astype("float32")
    model = Classifier(num_classes=10)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    model.fit(x[::2], y[::2], batch_size=64, epochs=10, verbose=0)
    nearest = np.argmax(model.centers.nearest_logits(model.body(x[1::2])), axis=1)
    return float(np.mean(nearest == y[1::2]))


if __name__ == "__main__":
    print(f"The nearest centre is right for {main():.1%} of the held-out digits.")
