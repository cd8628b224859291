"""SigLIP 2's text encoder, whose vectors lie near those of the images that the texts describe."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import sentencepiece
import tensorflow as tf

from fisher_da_tf.backbones import frozen_blocks, hub, rewriting, towers
from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.progress import progress_bar

_VOCABULARY_SIZE = 256_000
_BATCH_SIZE = 16


def is_present(config: Mapping[str, Any]) -> bool:
    """Whether a `config.json` is that of a whole SigLIP 2. The first SigLIP reads fewer words."""
    text_config = config.get("text_config", {})
    return config["model_type"] == "siglip" and text_config.get("vocab_size") == _VOCABULARY_SIZE


def embed_texts(
    handle: str, config: Mapping[str, Any], texts: Sequence[str], precision: str
) -> np.ndarray:
    """Returns a vector of length 1 for each text. The encoder is downloaded if need be.

    Args:
        handle: A whole SigLIP 2, on the Hub or in a folder.
        config: Its `config.json`.
        texts: Any words past the encoder's length, about fifty, are left out.
        precision: The name of a Keras dtype policy.
    """
    vocabulary = hub.local_file(handle, "tokenizer.model")
    if vocabulary is None:
        raise ValueError("It has no tokenizer.model.")
    tokenizer = sentencepiece.SentencePieceProcessor(str(vocabulary))
    # The whole vocabulary is fetched. Asking for some rows would tell the Hub a user's words.
    tensors = hub.load_tensors(handle, "text_model.")
    positions = tensors["embeddings.position_embedding.weight"]
    stages = towers.text_stages(tensors, config)
    for stage in stages:
        rewriting.set_precision(stage, precision)
    network = tf.function(chain(frozen_blocks.folded(stages), positions.shape), autograph=False)

    vectors = []
    starts = range(0, len(texts), _BATCH_SIZE)
    for start in progress_bar("Reading the class names", "batch", iterable=starts):
        batch = texts[start : start + _BATCH_SIZE]
        ids = np.array([_token_ids(tokenizer, text, len(positions)) for text in batch])
        tokens = tensors.rows("embeddings.token_embedding.weight", ids.ravel().tolist())
        outputs = network(tokens.reshape(*ids.shape, -1) + positions)
        vectors.append(tf.cast(outputs[:, -1], "float32").numpy())
    projected = np.concatenate(vectors) @ tensors["head.weight"].T + tensors["head.bias"]
    return keras.utils.normalize(projected)


def _token_ids(
    tokenizer: sentencepiece.SentencePieceProcessor, text: str, length: int
) -> list[int]:
    """Returns a text as it was in training: in lower case, ended, and padded to the full length."""
    ids = [*tokenizer.encode(text.lower())[: length - 1], tokenizer.eos_id()]
    return ids + [tokenizer.pad_id()] * (length - len(ids))
