import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from fisher_da_tf.report.figures import plot_curves, plot_embeddings, plot_gains


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Calls a plotting function, checks its file, and returns the axes that it drew."""
    saved, savefig = [], Figure.savefig

    def spy(figure, *args, **kwargs):
        saved.append(figure)
        savefig(figure, *args, **kwargs)

    def draw(plot, *args, **kwargs):
        plot(tmp_path / "figure.png", *args, **kwargs)
        with Image.open(tmp_path / "figure.png") as image:
            assert image.format == "PNG"
        return saved.pop().axes

    monkeypatch.setattr(Figure, "savefig", spy)
    return draw


def test_gains_stand_over_their_tasks(draw):
    (axes,) = draw(plot_gains, {"mmd": {"A→W": 2, "W→A": -1}, r"$\notmath$": {"W→A": 3}})
    bars = [(bar.get_center()[0], bar.get_height()) for bar in axes.patches]
    np.testing.assert_allclose(bars, [(-0.2, 2), (0.8, -1), (1.2, 3)])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["A→W", "W→A"]


@pytest.mark.parametrize(("smallest", "scale"), [(0.01, "log"), (0, "symlog")])
def test_curves_are_sorted_and_a_log_axis_keeps_zero(draw, smallest, scale):
    (axes,) = draw(plot_curves, {"A→W": {0.02: 80, smallest: 70}}, "weight", log_x=True)
    assert axes.lines[0].get_xydata().tolist() == [[smallest, 70], [0.02, 80]]
    assert axes.get_xscale() == scale
    assert not any("$" in label.get_text() for label in axes.get_xticklabels(which="both"))


def test_embeddings_colour_a_class_alike_in_both_domains(draw):
    features, labels = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 3
    panel = features[:9], labels[:9], features[9:], labels[9:]
    first, second = draw(plot_embeddings, {"first": panel, "second": panel})
    assert (first.get_title(), second.get_title()) == ("first", "second")
    source, target = (dots.get_facecolor() for dots in first.collections)
    np.testing.assert_array_equal(source, np.tile(target, (3, 1)))
    assert len(np.unique(target, axis=0)) == 3
