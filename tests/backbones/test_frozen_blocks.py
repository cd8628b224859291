import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.backbones.frozen_blocks import folded
from fisher_da_tf.core.pooling import ClassToken
from fisher_da_tf.core.transformer import TransformerBlock

TOKENS = np.random.default_rng(0).normal(0.5, 2, (3, 5, 8)).astype("float32")


def dinov2_blocks(**options):
    return keras_hub.models.DINOV2Backbone(112, 2, 8, 2, 12, **options).encoder.layers


BLOCKS = {
    "exact": lambda: [TransformerBlock(8, 2, 12, False, 1e-2) for _ in range(2)],
    "approximate": lambda: [TransformerBlock(8, 2, 12, True, 1e-6) for _ in range(2)],
    "dinov2": dinov2_blocks,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BLOCKS)
@pytest.mark.parametrize("pooling", [ClassToken, layers.GlobalAveragePooling1D])
def test_folded_blocks_give_the_stock_output(randomize, kind, pooling):
    stages = [*BLOCKS[kind](), layers.LayerNormalization(), pooling()]
    stock = randomize(chain(stages, (5, 8)))
    for weight in stock.weights:  # Large enough for each token to attend differently.
        weight.assign(3 * weight)
    fast = folded(stages)
    assert [x is y for x, y in zip(fast, stages, strict=True)] == [False, False, True, True]
    assert chain(fast[:2], (5, 8))(TOKENS).shape[1] == (1 if pooling is ClassToken else 5)
    in_a_graph = tf.function(chain(fast, (5, 8)))  # Where kernels are merged.
    np.testing.assert_allclose(in_a_graph(TOKENS), stock(TOKENS), atol=1e-4)


def test_a_block_of_another_kind_stays_as_it_is():
    stages = [*dinov2_blocks(use_swiglu_ffn=True), ClassToken()]
    assert folded(stages) == stages
