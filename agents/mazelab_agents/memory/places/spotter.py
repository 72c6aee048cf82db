"""The network that says what to write to which slot, and which slot to read."""

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.patches import Patches
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.storage import Metrics

_STRIP_WIDTH = 2  # pixels
_RARITY = 3.0  # is taken from the logits, so that an untrained network writes nothing
_ON_RAY, _OFF_RAY = 0.2, 0.7  # cells between a strip's ray and the place that paid
_NEAREST = 0.4
_SPREAD = 0.02  # the weight of using every slot


class Spotter(Network):
    """It cuts a frame in two. The rim, where a task shows its cue, picks the slots to read. Each
    upright strip of the rest says which slots' things it shows, and how far away.

    The strips never see the cue, so what is not wanted yet is written down too.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(max_norm=2.0)
        height, width, channels = config.frame_shape
        self._rim = rim = max(height // 32, 1), max(width // 32, _STRIP_WIDTH)
        inside = height - 2 * rim[0], width - 2 * rim[1], channels
        self.strips = Patches(inside, inside[0], _STRIP_WIDTH, config.places_units)
        self.ray = Dense(config.places_units, "relu")
        self.things = Dense(1 + config.places_slots, gain=0.3)
        self.cue, self.pick = Dense(32, "relu"), Dense(config.places_slots, gain=0.3)
        self.slopes = self.strips.slopes(config.places_field_of_view, rim[1])

    def split(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames' insides, and the mean colours of their top and bottom rows."""
        rows, columns = self._rim
        rims = frames[:, [0, -1], ::4].mean(axis=2, dtype=np.float32).reshape(len(frames), -1)
        return frames[:, rows:-rows, columns:-columns], rims / 32 - 3

    def see(self, insides: Tensor, rims: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, strips) log depths, (B, strips, slots) chances of showing, and (B, slots) picks."""
        rays = self.ray(ops.reshape(self.strips(insides), (-1, self.strips.units)))
        things = ops.reshape(self.things(rays), (-1, len(self.slopes), self.things.units))
        picks = ops.softmax(self.pick(self.cue(rims)))
        return things[..., 0], ops.sigmoid(things[..., 1:] - _RARITY), picks

    def learn(
        self,
        frames: np.ndarray,
        places: np.ndarray,
        is_direct: np.ndarray,
        batches: int,
        rate: float,
    ) -> Metrics:
        """`places` are where the next reward came, from each frame's point of view.

        If the agent went there directly, the strips that point there must have shown what paid.
        In any case, those that point elsewhere did not.
        """
        offsets = places[:, None] / (1 + 1j * self.slopes)
        depths, asides = offsets.real, abs(offsets.imag) * np.hypot(1, self.slopes)
        shows = is_direct[:, None] & (depths > _NEAREST) & (asides < _ON_RAY + depths / 32)
        is_known = shows | (asides > _OFF_RAY + depths / 8) | (depths < -_OFF_RAY)
        labels = np.array([shows, is_known, np.log(np.maximum(depths, _NEAREST))], np.float32)
        insides, rims = self.split(frames)
        arrays = self.strips.cut(insides), rims, *labels
        return self.optimizer.minimize(rate, [a.reshape(batches, -1, *a.shape[1:]) for a in arrays])

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        insides, rims, shows, is_known, true_depths = batch
        depths, chances, picks = self.see(insides, rims)
        chance = tf.reduce_sum(chances * picks[:, None], axis=2)
        surprise = -tf.math.log(tf.where(shows > 0, chance, 1 - chance) + 1e-6)
        spotting = tf.reduce_mean(is_known * surprise)
        depth = tf.reduce_mean(shows * abs(depths - true_depths))
        # Without this, two cues can settle on one slot before its thing is told from others.
        shares = tf.reduce_mean(picks, axis=0)
        crowding = tf.reduce_sum(shares * tf.math.log(shares + 1e-6))
        return spotting + depth + _SPREAD * crowding, {"spotting_loss": spotting}
