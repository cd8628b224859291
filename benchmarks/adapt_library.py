"""The `adapt` library."""

import keras
import numpy as np
from adapt.feature_based import DANN
from keras.layers import Dense, Dropout

from benchmarks import workload
from benchmarks.workload import Work


def head() -> Work:
    """DANN on vectors of ResNet-50's width, with our layers, batch and kind of optimiser."""
    steps_per_epoch = 100
    shape = (2, steps_per_epoch * workload.BATCH, 2048)
    source, target = np.random.default_rng(0).random(shape, "float32") / 10
    labels = np.eye(workload.CLASSES, dtype="float32")[np.arange(len(source)) % workload.CLASSES]
    hidden = [Dense(1024, "relu"), Dropout(0.5), Dense(1024, "relu"), Dropout(0.5)]
    model = DANN(
        encoder=keras.Sequential([Dense(256)]),
        task=keras.Sequential([Dense(workload.CLASSES, "softmax")]),
        discriminator=keras.Sequential([*hidden, Dense(1, "sigmoid")]),
        loss="categorical_crossentropy",
        optimizer=keras.optimizers.SGD(1e-3, momentum=0.9, nesterov=True, weight_decay=5e-4),
    )
    epochs = workload.HEAD_STEPS // steps_per_epoch
    return lambda: model.fit(
        source, labels, target, epochs=epochs, batch_size=workload.BATCH, verbose=0
    )
