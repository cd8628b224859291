import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops
from scipy.spatial.distance import cdist
from scipy.special import softmax

import fisher_da_tf as fda
from fisher_da_tf.core.terms import LossTerms


def fit(model, data, steps=1, **options):
    batches = tf.data.Dataset.from_tensors(data).repeat()
    return model.fit(batches, steps_per_epoch=steps, verbose=0, **options).history


def forward(model, x, mean=0.0):
    """Returns the tiny model's backbone output, features and logits, by NumPy."""
    w1, b1 = model.backbone.get_weights()
    w2, b2, w3, b3 = (*model.head.bottleneck.get_weights(), *model.head.classifier.get_weights())
    pooled = scaled = np.tanh(x @ w1 + b1) - mean
    if length := model.head.feature_length:
        scaled = length * pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
    return pooled, scaled @ w2 + b2, (scaled @ w2 + b2) @ w3 + b3


def cross_entropies(logits, y):
    return -np.log(softmax(logits, axis=1)[np.arange(len(y)), y])


def test_each_logged_term_and_the_prediction_match_numpy(make_model, domains, pair):
    source, y, target = domains
    model = make_model(
        **{"fisher_weight": 0.2, "entropy_weight": 0.3, "transfer_weight": 0.4},
        **{"pseudo_label_weight": 0.5, "center_domains": True, "feature_length": 3.0},
    )
    model.head.class_weights.assign([0.5, 1.0, 1.5])
    model.compile(keras.optimizers.SGD(0.0), metrics=["accuracy"], run_eagerly=True)
    shares, weights = (y + 1) / 2, np.linspace(0, 2, 12)
    source_mean = np.average(forward(model, source)[0], axis=0, weights=shares)
    _, features, logits = forward(model, source, source_mean)
    _, target_features, target_logits = forward(model, target, forward(model, target)[0].mean(0))
    centers, p = model.fisher_centers.centers.numpy(), softmax(target_logits, axis=1)
    gap = np.cov(features.T, aweights=shares) - np.cov(target_features.T)
    expected = {
        "task": np.mean(weights * cross_entropies(logits, y)),
        "fisher": 0.2 * ((features - centers[y]) ** 2).sum() / (3 * centers.var(axis=0).sum()),
        "entropy": -0.3 * (p * np.log(p)).sum() / 12,
        "coral": 0.4 * (gap**2).sum() / (4 * 4**2),
        "pseudo_label": 0.5 * cross_entropies(target_logits, y)[y > 0].sum() / 12,
    }
    expected |= {"loss": sum(expected.values()), "accuracy": np.mean(logits.argmax(axis=1) == y)}
    data = pair[0] | {"pseudo_labels": np.eye(3)[y] * [0, 1, 1]}, y, weights
    logs = {name: values[0] for name, values in fit(model, data).items()}
    assert logs == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(model.predict(target, batch_size=5, verbose=0), p, atol=1e-5)


def test_a_step_follows_the_gradient_ten_times_faster_outside_the_backbone(make_model, pair):
    model = make_model()
    model.compile(fda.PaperSGD(0.01, momentum=0.0, l2=0.0), run_eagerly=True)
    weights = model.trainable_weights
    before = [weight.numpy() for weight in weights]
    with tf.GradientTape() as tape:
        loss = model.compute_loss(*pair)
    gradients = tape.gradient(loss, weights)
    fit(model, pair)
    for weight, old, gradient in zip(weights, before, gradients, strict=True):
        rate = 0.01 if any(weight is w for w in model.backbone.weights) else 0.1
        np.testing.assert_allclose(weight.numpy(), old - rate * gradient, atol=1e-6)


def test_batch_normalisation_sees_both_domains_at_once(make_model, domains, pair):
    norm = layers.BatchNormalization(momentum=0.5)
    make_model(layers=[norm]).compute_loss(*pair)
    expected = np.concatenate(domains[::2]).mean(axis=0) / 2
    np.testing.assert_allclose(norm.moving_mean.numpy(), expected, atol=1e-6)


def test_regularisers_count_wherever_they_are(make_model, pair):
    class Penalised(fda.FisherDA):
        def build(self, input_shape):
            super().build(input_shape)
            self.own = self.add_weight((2,), regularizer="l2")
            self.extra = layers.Dense(1, kernel_regularizer="l2")

        def compute_losses(self, batch):
            return {"nothing": 0 * ops.sum(self.extra(batch.source_features))}

    dense = layers.Dense(6, kernel_regularizer="l2")
    model = make_model(Penalised, [dense])
    expected = sum((w.numpy() ** 2).sum() for w in (dense.kernel, model.own, model.extra.kernel))
    np.testing.assert_allclose(model.compute_loss(*pair), 0.01 * expected, rtol=1e-5)


def test_validation_and_evaluate_score_the_target_by_the_task_loss(make_model, domains, pair):
    _, y, target = domains
    model, weights = make_model(task_loss="hinge"), np.linspace(0, 2, 12)
    model.compile("adam", metrics=["accuracy"], weighted_metrics=["sparse_categorical_accuracy"])
    options = {"validation_data": (target, y, weights), "validation_batch_size": 5}
    history = fit(model, pair, **options)
    logits = forward(model, target)[2]
    hinge = [max(0, 1 + np.delete(z, k).max() - z[k]) for z, k in zip(logits, y, strict=True)]
    hits = logits.argmax(axis=1) == y
    expected = [np.mean(weights * hinge), hits.mean(), np.average(hits, weights=weights)]
    found = model.evaluate(target, y, 5, sample_weight=weights, verbose=0)
    assert found == pytest.approx(expected, rel=1e-5)
    logged = [values[0] for name, values in history.items() if name.startswith("val_")]
    assert sorted(logged) == pytest.approx(sorted(expected), rel=1e-5)


def test_evaluate_scores_a_pair_by_every_term_and_changes_nothing(
    make_model, pair, assert_same_weights
):
    model, untouched = (make_model(transfer="mada", center_domains=True) for _ in range(2))
    model.compile(run_eagerly=True)
    logs = model.evaluate(*pair, verbose=0, return_dict=True)
    assert logs.keys() == {"loss", "task", "fisher", "entropy", "mada"}
    assert logs.pop("loss") == pytest.approx(sum(logs.values()))
    assert_same_weights(model, untouched, 0)


@pytest.mark.slow
def test_class_weights_one_hot_labels_and_execution_modes_change_nothing(
    make_model, pair, assert_same_weights
):
    x, y = pair
    eager, grouped, fused = make_model(), make_model(), make_model()
    fused.compile(jit_compile=True)
    fit(fused, (x, y, np.array([0.5, 1, 3])[y]), 4)
    eager.compile(metrics=["categorical_accuracy"], run_eagerly=True)
    grouped.compile(metrics=["accuracy"], steps_per_execution=2)
    first = fit(eager, (x, np.eye(3)[y], np.array([0.5, 1, 3])[y]), 4)
    second = fit(grouped, pair, 4, class_weight={0: 0.5, 1: 1.0, 2: 3.0})
    assert_same_weights(eager, grouped)
    assert_same_weights(eager, fused)
    assert first["categorical_accuracy"] == second["accuracy"]


def test_a_multi_optimizer_gives_each_weight_its_own_rate(make_model, pair):
    model = make_model()
    still, moving = keras.optimizers.SGD(0.0), keras.optimizers.Adam(0.1)
    optimizer = keras.optimizers.MultiOptimizer(lambda v: moving if "centers" in v.path else still)
    model.compile(optimizer, run_eagerly=True)
    before = model.get_weights()
    fit(model, pair)
    for weight, old in zip(model.weights, before, strict=True):
        np.testing.assert_allclose(
            abs(weight.numpy() - old), 0.1 * ("centers" in weight.path), 0.02
        )


def test_stock_callbacks_work_without_compile_or_build(make_model, domains, pair, tmp_path):
    _, y, target = domains
    model, callbacks = make_model(build=False), keras.callbacks
    chosen = [
        callbacks.BackupAndRestore(tmp_path / "backup"),
        callbacks.TerminateOnNaN(),
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.TensorBoard(tmp_path / "logs", write_graph=False),
        callbacks.ModelCheckpoint(tmp_path / "{epoch}.weights.h5", save_weights_only=True),
        callbacks.EarlyStopping("fisher", min_delta=1e9, patience=1, mode="min"),
    ]
    history = fit(model, pair, epochs=5, callbacks=chosen, validation_data=(target, y))
    log = np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)
    assert len(log) == 2
    np.testing.assert_allclose(log["coral"], history["coral"])
    other = make_model()
    other.compile()
    other.optimizer.build(other.trainable_weights)
    other.load_weights(tmp_path / "2.weights.h5")
    np.testing.assert_array_equal(other(target), model(target))


def test_the_summary_counts_all_weights(make_model, capsys):
    make_model().summary()
    assert f"Trainable params: {6 * 6 + 7 * 4 + 5 * 3 + 3 * 4} " in capsys.readouterr().out


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_a_mixed_policy_rounds_nothing_outside_the_backbone(
    make_model, domains, pair, assert_same_weights, policy
):
    def trained(**options):
        transfer = ["mmd", fda.CDAN(hidden_units=(4,), dropout=0.0, ramp_steps=0)]
        model = make_model(transfer=transfer, prediction="nearest_center", **options)
        model.compile(run_eagerly=True)
        fit(model, pair)
        return model

    exact = trained()
    keras.config.set_dtype_policy(policy)
    try:
        mixed, rounded = trained(), trained(layers=[layers.Dense(6, "tanh")])
    finally:
        keras.config.set_dtype_policy("float32")
    assert hasattr(mixed.optimizer, "inner_optimizer") == (policy == "mixed_float16")
    assert_same_weights(mixed, exact, 1e-7)
    assert_same_weights(rounded, exact, 5e-3)
    distances = cdist(forward(mixed, domains[2])[1], mixed.fisher_centers.centers.numpy())
    np.testing.assert_allclose(mixed(domains[2]), softmax(-(distances**2) / 2, axis=1), atol=1e-5)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("family", ["resnet", "dinov2"])
def test_a_keras_hub_backbone_trains_and_reloads(family, tmp_path):
    hub, shape = keras_hub.models, {"image_shape": (8, 8, 3)}
    if family == "resnet":
        backbone = hub.ResNetBackbone([64], [3], [64], [1], [1], "basic_block", **shape)
    else:
        backbone = hub.DINOV2Backbone(4, 1, 8, 2, 8, **shape)
        backbone.embeddings.interpolated_position_embeddings.trainable = False  # It is not saved.
    x = np.random.default_rng(0).normal(size=(4, 8, 8, 3)).astype("float32")
    model = fda.FisherDA(backbone, 2, transfer="none", bottleneck=4)
    model.compile(fda.PaperSGD(0.1), run_eagerly=True)
    before = model.pool(x)
    fit(model, ({"source": x, "target": -x}, np.arange(4) % 2))
    assert not np.allclose(model.pool(x), before)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", compile=family == "resnet")
    np.testing.assert_array_equal(loaded.embed(x), model.embed(x))


def test_the_logs_keep_the_first_term_that_was_not_finite():
    terms = LossTerms()
    for task, fisher in ((1.0, 1.0), (3.0, np.inf), (np.nan, np.nan)):
        terms.update_state({"task": task, "fisher": fisher})
    assert {name: float(x) for name, x in terms.result().items()} == {"task": 2, "fisher": np.inf}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fisher": "ratio"}, "Received: fisher='ratio'"),
        ({"fisher": "none", "prediction": "nearest_center"}, "must be one of linear"),
        ({"entropy_weight": float("nan")}, "Received: entropy_weight=nan"),
        ({"class_names": ["a"]}, "Expected 3 class names"),
    ],
)
def test_wrong_arguments_are_refused(make_model, options, message):
    with pytest.raises(ValueError, match=message):
        make_model(**options)


def test_misuse_is_explained(make_model, domains, pair):
    class Unreduced(fda.FisherDA):
        def compute_losses(self, batch):
            return {"norm": ops.sum(batch.target_features**2, axis=1)}

    source, y, target = domains
    model = make_model(fisher="none", transfer="none")
    with pytest.raises(ValueError, match="has its own loss"):
        model.compile(loss="mse")
    with pytest.raises(ValueError, match="both domains at once"):
        model.fit(source, y, verbose=0)
    with pytest.raises(ValueError, match="never end"):
        model.fit(fda.pair_domains((source, y), target))
    with pytest.raises(ValueError, match="need labels"):
        model.evaluate(target, verbose=0)
    with pytest.raises(ValueError, match=r"labels of shape \(12, 4\)"):
        model.compute_loss(pair[0], np.eye(4)[y])
    for offset in (-1, 1):
        with pytest.raises(tf.errors.InvalidArgumentError, match="class numbers from 0 to 2"):
            fit(model, (pair[0], y + offset))
    with pytest.raises(ValueError, match="must return scalars"):
        make_model(Unreduced).compute_loss(*pair)
