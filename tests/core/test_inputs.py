"""Labels and metrics that would train or score wrongly without a word."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics

import fisher_da_tf as fda
from fisher_da_tf.training.devices import mirrored

X, Y = 5 * np.eye(2, dtype="float32")[[0, 1] * 4], np.array([0, 1] * 4)


def small_model(**options):
    model = fda.FisherDA(
        keras.Sequential([keras.layers.Identity()]), 2, "none", "none", bottleneck=2
    )
    model.build(X.shape)
    model.compile(**options)
    return model


@pytest.mark.parametrize(
    ("labels", "jit_compile"),
    [(Y + 1, False), (Y + 1, True), (Y / 2, False), (np.ones((8, 2)), False), (0 * X, False)],
    ids=["from 1", "from 1 in XLA", "fractions", "multi-hot", "all zero"],
)
def test_wrong_labels_in_a_dataset_are_refused(labels, jit_compile):
    batches = fda.pair_domains(tf.data.Dataset.from_tensor_slices((X, labels)), X, 8)
    with pytest.raises(tf.errors.InvalidArgumentError, match="class numbers from 0 to 1"):
        small_model(jit_compile=jit_compile).fit(batches, steps_per_epoch=1, verbose=0)


@pytest.mark.parametrize(
    "make", [lambda: "binary_accuracy", lambda: keras.metrics.AUC(multi_label=True)]
)
def test_a_metric_of_columns_is_right_with_one_hot_labels_and_says_so_without(make):
    model = small_model(metrics=[make()])
    for layer in (model.head.bottleneck, model.head.classifier):
        layer.kernel.assign(np.eye(2))
    assert model.evaluate(X, np.eye(2)[Y], verbose=0)[-1] == 1
    with pytest.raises(ValueError, match="Give one-hot labels"):
        model.evaluate(X, Y, verbose=0)


def test_the_advice_on_metrics_of_one_class_leads_to_scikit_learns_values():
    rng = np.random.default_rng(0)
    y = (rng.random(400) < 0.1).astype(int)
    x = (rng.normal(size=(400, 2)) + np.eye(2)[y] + [1, 0]).astype("float32")
    for pooling in (keras.metrics.Recall(), keras.metrics.AUC(), "precision"):
        with pytest.raises(ValueError, match=r"use `Recall\(class_id=1, top_k=1\)`"):
            small_model(metrics=[pooling]).evaluate(x, np.eye(2)[y], verbose=0)

    advised = [
        kind(class_id=1, top_k=1) for kind in (keras.metrics.Recall, keras.metrics.Precision)
    ]
    for curve in ("ROC", "PR"):
        advised.append(keras.metrics.AUC(curve=curve, multi_label=True, label_weights=[0, 1]))
    model = small_model(metrics=advised)
    for layer in (model.head.bottleneck, model.head.classifier):
        layer.kernel.assign(np.eye(2))
    expected = [
        score(y, x.argmax(axis=1)) for score in (metrics.recall_score, metrics.precision_score)
    ]
    expected.append(metrics.roc_auc_score(y, x[:, 1] - x[:, 0]))
    expected.append(metrics.average_precision_score(y, x[:, 1] - x[:, 0]))
    assert model.evaluate(x, np.eye(2)[y], verbose=0)[-4:] == pytest.approx(expected, abs=0.01)


def test_fit_stops_when_float16_keeps_overflowing():
    model = fda.FisherDA(keras.Sequential([keras.layers.Dense(2, dtype="mixed_float16")]), 2)
    model.compile(keras.optimizers.LossScaleOptimizer(fda.PaperSGD()))
    batches = fda.pair_domains((1e6 * X, Y), X, 8)
    with pytest.raises(FloatingPointError, match="overflowed float16"):
        model.fit(batches, epochs=9, steps_per_epoch=25, verbose=0)


@pytest.mark.slow
@pytest.mark.parametrize("replica", [0, 1])
def test_all_replicas_skip_a_step_in_which_one_overflows(replica, two_cpus):
    keras.utils.set_random_seed(0)
    with two_cpus.scope():
        backbone = keras.Sequential([keras.layers.Dense(2, dtype="mixed_float16")])
        model = fda.FisherDA(backbone, 2, "none", "none", entropy_weight=0, bottleneck=2)
        model.build(X.shape)
        backbone.layers[0].kernel.assign(1e-5 * np.eye(2))
        model.compile(keras.optimizers.LossScaleOptimizer(fda.PaperSGD(), initial_scale=2.0**25))
    before, source = model.get_weights(), X / 100
    source[4 * replica] = 60_000  # Only the gradient of that replica's kernel overflows.
    batch = tf.data.Dataset.from_tensors(({"source": source, "target": X / 100}, Y))
    model.fit(batch, verbose=0)
    for old, new in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)
    scales = two_cpus.experimental_local_results(model.optimizer.dynamic_scale.value)
    assert [float(scale) for scale in scales] == [2**24] * 2


@pytest.fixture
def two_cpus():
    return mirrored(*(cpu.name for cpu in tf.config.list_logical_devices("CPU")))
