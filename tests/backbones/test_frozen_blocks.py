import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from keras_hub.src.models.dinov2.dinov2_layers import DINOV2Layer

from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.backbones.frozen_blocks import folded
from fisher_da_tf.core.pooling import ClassToken
from fisher_da_tf.core.transformer import TransformerBlock

TOKENS = np.random.default_rng(0).normal(0.5, 2, (3, 5, 8)).astype("float32")
BLOCKS = {
    "exact": lambda: TransformerBlock(8, 2, 12, False, 1e-2),
    "approximate": lambda: TransformerBlock(8, 2, 12, True, 1e-6),
    "dinov2": lambda: DINOV2Layer(8, 2, 12),
}


@pytest.mark.parametrize("kind", BLOCKS)
@pytest.mark.parametrize("pooling", [ClassToken, layers.GlobalAveragePooling1D])
def test_folded_blocks_give_the_stock_output(randomize, kind, pooling):
    stages = [BLOCKS[kind](), BLOCKS[kind](), layers.LayerNormalization(), pooling()]
    stock = randomize(chain(stages, (5, 8)))
    for weight in stock.weights:  # Large enough for each token to attend differently.
        weight.assign(3 * weight)
    fast = folded(stages)
    assert [x is y for x, y in zip(fast, stages, strict=True)] == [False, False, True, True]
    assert chain(fast[:2], (5, 8))(TOKENS).shape[1] == (1 if pooling is ClassToken else 5)
    in_a_graph = tf.function(chain(fast, (5, 8)))  # Where kernels are merged.
    np.testing.assert_allclose(in_a_graph(TOKENS), stock(TOKENS), atol=1e-4)


def test_a_block_of_another_kind_stays_as_it_is():
    stages = [DINOV2Layer(8, 2, 12, use_swiglu_ffn=True), ClassToken()]
    assert folded(stages) == stages
