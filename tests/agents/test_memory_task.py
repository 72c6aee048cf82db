"""A task that needs memory: a cue is shown once, and must be named three steps later."""

import numpy as np
import pytest

from graphs import graphs_traced, without_gpu_kernel
from mazelab_agents.config import Config
from mazelab_agents.core.collector import Collector
from mazelab_agents.core.sampler import Sampler
from mazelab_agents.core.scores import Scorer
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import PPO

ENVS = 32


class CueEnvs:
    num_envs, groups = ENVS, (slice(0, ENVS),)
    single_observation_space = np.zeros((8, 8, 3))
    max_episode_steps = 4

    def reset(self, seed, options):
        self.random, self.step = np.random.default_rng(seed), 0
        return self.observed()

    def observed(self):
        frames = np.full((ENVS, 8, 8, 3), 128, np.uint8)
        if self.step == 0:
            self.cues = self.random.integers(2, size=ENVS)
            frames[np.arange(ENVS), :, :, self.cues] = 255
        return frames, {"position": 0, "yaw": 0, "bins_visited": 0}

    def send(self, actions, group):
        self.actions = actions

    def recv(self, group):
        self.step = (self.step + 1) % 4
        ended = np.full(ENVS, self.step == 0)
        # Earlier actions must be 0, or the last action alone could carry the cue.
        rewards = np.where(ended, self.actions == self.cues, -0.2 * self.actions)
        frames, info = self.observed()
        return (
            frames,
            rewards,
            ended,
            ended & False,
            info | ({"final_obs": None} if ended[0] else {}),
        )


@pytest.mark.parametrize("recurrent", [True, False])
def test_only_the_recurrent_policy_remembers_the_cue(recurrent):
    shape = {"width": 8, "height": 8, "patch_width": 4, "patch_height": 4, "sequence_length": 8}
    config = Config(recurrent=recurrent, num_env=ENVS, rollout_steps=16, minibatches=2, **shape)
    policy, random = Policy(config, 2, None), np.random.default_rng(0)
    sampler, ppo = Sampler(policy.actor(), ENVS, random), PPO(config, policy, random)
    collector = Collector(CueEnvs(), sampler, Scorer(["cue"], ENVS), config.rollout_steps)
    collector.begin(seed=0)
    rollout = collector.rollout
    with graphs_traced() as graphs:
        for update in range(60):
            episodes = collector.collect(policy.actor())
            ppo.learn(rollout, collector.predictions, rollout.rewards, update / 60)
    assert not without_gpu_kernel(graphs)
    score = np.mean([episode.score for episode in episodes])
    assert score > 0.9 if recurrent else score < 0.65
