import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import fisher_da_tf as fda

SUBCLASS = """
@keras.saving.register_keras_serializable("tests")
class Probed(fda.FisherDA):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.probe = keras.layers.Dense(1)

    def build(self, input_shape):
        super().build(input_shape)
        self.unused = self.add_weight((2,))

    def compute_losses(self, batch):
        probe = keras.ops.mean(self.probe(batch.target_features) ** 2)
        return super().compute_losses(batch) | {"probe": probe}
"""
RESUME = """
import numpy as np
model = keras.saving.load_model("model.keras")
data = np.load("data.npz")
model.train_on_batch({"source": data["source"], "target": data["target"]}, data["y"])
np.savez("resumed.npz", *model.get_weights())
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_subclass", [False, True])
def test_training_goes_on_identically_in_a_new_process(
    make_model, pair, tmp_path, repository, monkeypatch, is_subclass
):
    names = {"keras": keras, "fda": fda, "__name__": __name__}
    exec(SUBCLASS, names)
    model = make_model(
        names["Probed"] if is_subclass else fda.FisherDA,
        transfer=["mcc", fda.CDAN(0.5, hidden_units=(4,), dropout=0.0, ramp_steps=3)],
        center_domains=True,
    )
    model.compile("adam" if is_subclass else fda.PaperSGD(fda.InversePowerDecay(0.01, 0.5)))
    model.train_on_batch(*pair)
    model.save(tmp_path / "model.keras")
    model.train_on_batch(*pair)
    np.savez(tmp_path / "data.npz", **pair[0], y=pair[1])

    # The plain model's script touches no name of the package, so only the import registers it.
    start = f"import keras, fisher_da_tf as fda\n{SUBCLASS}"
    script = (start if is_subclass else "import fisher_da_tf, keras") + RESUME
    monkeypatch.setenv("PYTHONPATH", str(repository))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    resumed = np.load(tmp_path / "resumed.npz").values()
    for found, expected in zip(resumed, model.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-7)


def test_every_setting_survives(make_model, pair, tmp_path):
    transfer = [fda.MCC(0.3, 1.5), fda.MADA(0.2, (4, 3), 0.1, 5.0, 7), "dan"]
    model = make_model(
        **{"fisher": "trace_difference", "fisher_weight": 0.01, "between_weight": 0.5},
        **{"transfer": transfer, "transfer_weight": 2.0, "entropy_weight": 0.7},
        **{"task_loss": "hinge", "prediction": "nearest_center", "feature_length": 2.0},
        class_names=["a", "b", "c"],
    )
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.class_names == ("a", "b", "c")
    mada = loaded.criteria[1]
    assert (mada.dropout, mada.reversal.strength, mada.reversal.gamma) == (0.1, 0.2, 5.0)
    assert loaded.compute_loss(*pair, training=False) == model.compute_loss(*pair, training=False)
    np.testing.assert_array_equal(loaded(pair[0]["target"]), model(pair[0]["target"]))


def test_loss_scaling_and_the_rates_survive_under_float16(
    make_model, pair, tmp_path, assert_same_weights
):
    model = make_model(dtype="mixed_float16")
    model.compile(fda.PaperSGD(0.01), run_eagerly=True)
    data = tf.data.Dataset.from_tensors(pair)
    model.fit(data, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.fit(data, verbose=0)
    assert loaded.optimizer.inner_optimizer.iterations.numpy() == 2
    assert_same_weights(loaded, model, 0)
