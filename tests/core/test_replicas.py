import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

import fisher_da_tf as fda
from fisher_da_tf.core.criteria import CRITERIA
from fisher_da_tf.training.devices import mirrored

pytestmark = pytest.mark.slow


class Norm(fda.FisherDA):
    def compute_losses(self, batch):
        losses = super().compute_losses(batch)
        losses["norm"] = 1e-1 * ops.mean(batch.target_features**2)
        return losses


class Probe(fda.FisherDA):
    """Has a `Loss` object, and a layer that nothing but the losses would build."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.probe = layers.Dense(3)

    def compute_losses(self, batch):
        error = keras.losses.MeanSquaredError()
        value = error(batch.target_logits, self.probe(batch.target_features))
        return super().compute_losses(batch) | {"probe": value}


@pytest.fixture(scope="module")
def strategy():
    return mirrored(*(cpu.name for cpu in tf.config.list_logical_devices("CPU")))


@pytest.fixture
def compare(strategy, pair, assert_same_weights):
    """Takes two steps on one replica and on two, and compares the weights and the logs."""
    x, y = pair
    rng = np.random.default_rng(2)
    x["pseudo_labels"] = rng.dirichlet(np.ones(3), 12).astype("float32")

    def run(make, labels=y, **fit_options):
        data = tf.data.Dataset.from_tensors((x, labels, np.linspace(0.5, 2, 12))).repeat()
        models, logs = [], []
        for place in (tf.distribute.get_strategy(), strategy):
            with place.scope():
                models.append(model := make())
                model.compile(fda.PaperSGD(0.005), metrics=["accuracy"])
            logs.append(model.fit(data, steps_per_epoch=2, verbose=0, **fit_options).history)
        assert_same_weights(*models)
        assert logs[0].keys() == logs[1].keys()
        for name in logs[0]:
            np.testing.assert_allclose(logs[1][name], logs[0][name], rtol=1e-4, err_msg=name)
        return models[1], logs[1]

    return run


def test_two_replicas_match_one_under_every_criterion(compare, make_model):
    def make():
        small = {"hidden_units": (4,), "dropout": 0.0, "ramp_steps": 2}
        transfer = [c(**small if issubclass(c, fda.Adversarial) else {}) for c in CRITERIA.values()]
        options = {"fisher_weight": 0.05, "pseudo_label_weight": 1.0, "center_domains": True}
        model = make_model(fisher="trace_ratio", transfer=transfer, feature_length=2.0, **options)
        model.head.class_weights.assign([0.5, 1.0, 1.5])
        return model

    model, logs = compare(make)
    assert all(logs[name][0] for name in (*CRITERIA, "fisher", "entropy", "pseudo_label"))
    assert model.criteria[0].reversal.step.numpy() == 2


def test_a_subclass_under_the_trace_difference_matches_itself(compare, make_model, domains):
    def make():
        dense = layers.Dense(6, kernel_regularizer="l2", activity_regularizer="l2")
        norm = layers.BatchNormalization(trainable=False)
        return make_model(Norm, [dense, norm], fisher="trace_difference", fisher_weight=0.01)

    _, y, target = domains
    one_hot = np.eye(3)[y]
    # The last batch leaves one replica without an example.
    options = {"validation_data": (target[:7], one_hot[:7]), "validation_batch_size": 6}
    assert {"norm", "regularization", "val_accuracy"} <= compare(make, one_hot, **options)[1].keys()


def test_a_subclass_with_a_loss_object_and_an_unbuilt_layer_matches_itself(compare, make_model):
    model, _ = compare(lambda: make_model(Probe, build=False, fisher="none", transfer="none"))
    assert model.probe.bias.numpy().all()


def test_a_default_model_trains_with_dropout_and_its_replicas_stay_equal(
    strategy, make_model, domains
):
    source, y, target = domains
    with strategy.scope():
        model = make_model(fisher="none", transfer=fda.Adversarial(hidden_units=(4,)), build=False)
    model.fit(fda.pair_domains((source, y), target, 6), steps_per_epoch=2, verbose=0)
    assert model.optimizer.iterations.numpy() == 2
    for weight in model.weights:
        np.testing.assert_array_equal(*strategy.experimental_local_results(weight.value))


def test_xla_stays_off_on_replicas_even_beside_a_gpu(strategy, make_model, monkeypatch):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
    alone = make_model(build=False)
    alone.compile()
    with strategy.scope():
        model = make_model(build=False)
        model.compile()
        with pytest.raises(ValueError, match="XLA cannot gather"):
            model.compile(jit_compile=True)
    assert alone.jit_compile and not model.jit_compile


def test_keras_sums_the_gradients_of_replicas(strategy):
    with strategy.scope():
        weight, optimizer = keras.Variable([0.0]), keras.optimizers.SGD(1.0)
        optimizer.build([weight])
    strategy.run(lambda: optimizer.apply([tf.ones(1)], [weight]))
    assert weight.numpy() == -2
