import numpy as np
import pytest


@pytest.fixture(scope="session")
def randomize():
    """Moves every weight off its initial value, where a bias or a statistic would not show."""

    def move(network):
        rng = np.random.default_rng(0)
        for weight in network.weights:
            is_scale = weight.name in ("gamma", "moving_variance")
            spread = 0.5 / np.sqrt(np.prod(weight.shape[:-1]))
            weight.assign(is_scale + rng.uniform(-spread, spread, weight.shape))
        return network

    return move
