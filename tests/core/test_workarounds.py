"""Each workaround does its job, and the library still behaves in the way that calls for it."""

import concurrent.futures
import gc
import os
import platform
import re
import subprocess
import sys
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from fisher_da_tf.core import workarounds


@pytest.fixture(scope="module")
def strategy():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def error():
    return float(keras.losses.MeanSquaredError()(tf.zeros((2, 1)), tf.ones((2, 1))))


def test_all_layers_reaches_into_a_layer_that_is_no_model_and_names_each_once():
    block, inner, shared = layers.Layer(), layers.Dense(1), layers.Dense(1)
    block.parts = {"inner": inner, "shared": shared}
    model = keras.Sequential([block, shared])
    assert sorted(map(id, workarounds.all_layers(model))) == sorted(
        map(id, (model, block, inner, shared))
    )
    assert not hasattr(block, "layers")


def test_variable_index_knows_a_weight_and_each_replicas_copy(strategy):
    with strategy.scope():
        weights, optimizer = [keras.Variable([0.0]) for _ in range(3)], keras.optimizers.SGD()
        optimizer.build(weights)
    for index, weight in enumerate(weights):
        for each in (weight, *strategy.experimental_local_results(weight.value)):
            assert workarounds.variable_index(optimizer, each) == index


def test_swapped_gives_a_built_layer_another_layer_and_takes_it_back_after_an_error():
    class Outer(layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = layers.Rescaling(2.0)

        def call(self, x):
            return self.inner(x)

    outer, other, one = Outer(), layers.Rescaling(3.0), tf.ones((1, 1))
    assert outer(one) == 2
    with pytest.raises(ValueError, match="already built"):
        outer.inner = other
    with pytest.raises(KeyboardInterrupt), workarounds.swapped(outer, "inner", other):
        assert outer(one) == 3
        assert other not in workarounds.all_layers(outer)
        raise KeyboardInterrupt
    assert outer(one) == 2


def test_input_dtype_stops_a_model_and_its_clone_from_rounding_their_input():
    inputs, fine = keras.Input((1,), dtype="bfloat16"), np.full((1, 1), 1.001, "float32")
    model = keras.Model(inputs, layers.Rescaling(1.0)(inputs))
    with pytest.raises(AttributeError):
        inputs.dtype = "float32"
    with workarounds.input_dtype(inputs, "float32"):
        assert model(fine) == fine
        assert keras.models.clone_model(model)(fine) == fine
        assert model.layers[0].dtype == "float32"
    assert model(fine) == 1


def test_a_loss_object_divides_by_the_replicas_except_where_losses_are_undivided(strategy):
    def step():
        before = error()
        with workarounds.undivided_losses():
            # The replicas take turns here, so one leaves the block while the other is inside.
            tf.distribute.get_replica_context().merge_call(lambda strategy: None)
            inside = error()
        return before, inside, error()

    stock = tf.distribute.get_strategy
    assert strategy.experimental_local_results(strategy.run(step)) == ((0.5, 1, 0.5),) * 2
    assert tf.distribute.get_strategy is stock


def test_undivided_losses_leave_other_threads_alone(strategy):
    def elsewhere():
        with strategy.scope():
            return error()

    threads = concurrent.futures.ThreadPoolExecutor(1)
    with threads, strategy.scope(), workarounds.undivided_losses():
        assert (error(), threads.submit(elsewhere).result()) == (1, 0.5)


@pytest.mark.parametrize(
    ("forced", "avx512", "count"), [("1", False, 2), ("1", True, 1), ("0", False, 1)]
)
def test_an_example_runs_twice_only_where_onednn_is_slow_on_one(
    forced, avx512, count, monkeypatch, pretend_cpu
):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", forced)
    pretend_cpu({"avx512f"} if avx512 else set())
    assert workarounds.never_alone(np.array([7])).tolist() == [7] * count
    assert workarounds.never_alone(np.array([7, 8, 9])).tolist() == [7, 8, 9]


def test_no_other_module_of_the_model_or_its_export_reaches_for_what_is_private(repository):
    # A named tuple's methods are public, despite their underscore.
    attribute = r"(?<!self)(?<!cls)(?<!super\(\))\._(?!_|(make|replace|asdict|fields)\b)\w+"
    private = re.compile(rf"{attribute}|\bvars\(|__qualname__")
    found = [
        f"{path.name}: {match[0]}"
        for package in ("core", "backbones", "serving")
        for path in (repository / "fisher_da_tf" / package).glob("*.py")
        if path.name != "workarounds.py"
        for match in private.finditer(path.read_text("utf-8"))
    ]
    assert not found


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["0", "1"])
def test_uses_onednn_follows_tensorflows_switch(setting):
    if platform.machine() != "x86_64":
        pytest.skip("Other processors' builds may lack oneDNN.")
    code = "from fisher_da_tf.core.workarounds import uses_onednn; print(int(uses_onednn()))"
    switches = {"TF_ENABLE_ONEDNN_OPTS": setting, "CUDA_VISIBLE_DEVICES": "-1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | switches)
    assert printed.decode().strip() == setting


def test_with_gradients_replaces_a_tapes_own_and_lets_its_graph_go():
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = workarounds.with_gradients(tf.square, [x], lambda upstream: [upstream * x * 5])
        return y, tape.gradient(y, x)

    three = tf.constant(3.0)
    traced = tf.function(slope).get_concrete_function(three)
    assert [*map(float, slope(three))] == [*map(float, traced(three))] == [9, 15]
    graph = weakref.ref(traced.graph)
    del traced
    gc.collect()
    assert graph() is None
