"""A toy problem after the paper's Figure 1: features in a plane, without and with the Fisher loss.

python examples/toy.py toy.png
"""

import sys
from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

import fisher_da_tf as fda

COLORS = ListedColormap(["#0072b2", "#d55e00", "#009e73"])
LABELS = np.arange(300) % 3


def make_domain(turn: float, spread: float, seed: int) -> np.ndarray:
    """Returns three clouds of points around a circle that is turned by `turn` radians."""
    angles = 2 * np.pi * LABELS / 3 + turn
    noise = np.random.default_rng(seed).normal(0, spread, (len(LABELS), 2))
    return (2 * np.stack([np.cos(angles), np.sin(angles)], axis=1) + noise).astype("float32")


def train(source: np.ndarray, target: np.ndarray, fisher: str) -> fda.FisherDA:
    keras.utils.set_random_seed(0)
    backbone = keras.Sequential([keras.layers.Dense(32, "relu"), keras.layers.Dense(32, "relu")])
    model = fda.FisherDA(
        backbone, 3, fisher, transfer="mmd", bottleneck=2, fisher_weight=0.3, transfer_weight=0.3
    )
    model.compile(keras.optimizers.Adam(0.01), steps_per_execution=100)
    model.fit(fda.pair_domains((source, LABELS), target, 64), steps_per_epoch=400, verbose=0)
    return model


def draw(axes: Axes, model: fda.FisherDA, source: np.ndarray, target: np.ndarray) -> None:
    """Draws both domains' features, the decision boundaries and any centres."""
    style: dict[str, Any] = {"c": LABELS, "cmap": COLORS, "s": 14, "linewidths": 0.8}
    axes.scatter(*np.transpose(model.embed(source, "source")), alpha=0.4, label="source", **style)
    axes.scatter(*np.transpose(model.embed(target)), marker="x", label="target", **style)
    if model.fisher_centers:
        centers = model.fisher_centers.centers.numpy()
        star: dict[str, Any] = {"s": 220, "c": "gold", "marker": "*", "edgecolors": "black"}
        axes.scatter(*centers.T, label="centre", **star)
    xs, ys = np.meshgrid(np.linspace(*axes.get_xlim(), 200), np.linspace(*axes.get_ylim(), 200))
    scores = np.log(model.classify(np.stack([xs.ravel(), ys.ravel()], axis=1)) + 1e-30)
    for k in range(2):
        lead = (scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)).reshape(xs.shape)
        axes.contour(xs, ys, lead, [0], colors="grey", linestyles="dashed", linewidths=1)
    axes.set(xticks=[], yticks=[])
    axes.legend()


def main(path: str = "toy.png") -> dict[str, float]:
    """Writes the figure, and returns the share of the target features' variance within classes."""
    source = make_domain(0.0, 0.5, seed=0)
    target = make_domain(0.45, 0.6, seed=1)
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    within = {}
    titles = {"none": "MMD", "trace_ratio": "MMD and the Fisher loss"}
    for axes, fisher in zip(figure.subplots(1, 2), titles, strict=True):
        model = train(source, target, fisher)
        features = np.asarray(model.embed(target))
        variances = [features[k::3].var(axis=0).sum() for k in range(3)]
        within[fisher] = float(np.mean(variances) / features.var(axis=0).sum())
        accuracy = np.mean(np.argmax(model(target), axis=1) == LABELS)
        draw(axes, model, source, target)
        scores = f"Target: {accuracy:.0%} right, {within[fisher]:.0%} of variance within classes"
        axes.set_title(f"{titles[fisher]}\n{scores}", fontsize=11)
    figure.savefig(path, dpi=110)
    return within


if __name__ == "__main__":
    main(*sys.argv[1:])
