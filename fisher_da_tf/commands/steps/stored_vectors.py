"""The vectors that a finished run's backbone gives, from the cache if they are there."""

import numpy as np
import tensorflow as tf

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.summary_file import SummaryFile
from fisher_da_tf.training import devices
from fisher_da_tf.training.store import encode


def stored_vectors(
    model: FisherDA,
    folder: RunFolder,
    config: Config,
    examples: Domain,
    keys: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Returns those of some rows. A table's are its scaled columns."""
    network = None
    if folder.summary.is_file():
        network = SummaryFile.read(folder.summary).network
    if network:
        backbone = stored_backbone(model.backbone, network.identity, network.prefers_xla)
    else:
        backbone = stored_backbone(model.backbone)

    views = "center" if examples.is_vectors else config.views
    precision = "float32" if examples.is_vectors else devices.resolve_precision(config.precision)
    encoder = Encoder(backbone, len(backbone.stages), views, precision).untrained()
    strategy = tf.distribute.get_strategy()
    vectors_by_view = encode(examples.take(rows), keys[rows], encoder, strategy, config.cache_dir)
    return vectors_by_view.mean(axis=1)
