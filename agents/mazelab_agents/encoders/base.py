"""The interface that every encoder has."""

from collections.abc import Mapping

import numpy as np

from mazelab import UsageError
from mazelab_agents.networks.runtime import Tensor
from mazelab_agents.parts import Part
from mazelab_agents.storage import Arrays


class Encoder(Part):
    """Override `encode`."""

    role = "encoder"

    def preprocess(self, observations: Arrays, for_learning: bool) -> Arrays:
        """What `encode` takes, worked out in NumPy: for each step, and once for a whole rollout."""
        return observations

    def encode(self, observations: Mapping[str, Tensor]) -> Tensor:
        """(batch, size) features of the (batch, …) observations that the policy reads."""
        raise UsageError(f"{type(self).__name__} must define encode(observations).")

    def tie(self) -> np.ndarray:
        """Make a mirrored frame give the same features in another order, and return that order."""
        raise NotImplementedError
