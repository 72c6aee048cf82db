"""Recurrent PPO in PyTorch on the native batch: python torch_ppo.py --help

It depends on nothing but MazeLab and PyTorch, so copy it and change it.
"""

import argparse
import time
from collections import deque
from dataclasses import asdict, dataclass, fields

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import mazelab
from mazelab_agents import Logger


@dataclass
class Settings:
    task: str = "MazeLab-SparseSmall-v0"
    steps: int = 600_000
    seed: int = 0
    device: str = "cpu"
    threads: int = 1  # for PyTorch, and for drawing
    width: int = 32
    height: int = 24
    num_envs: int = 64
    rollout: int = 32  # steps of each env between updates, and the reach of backpropagation
    epochs: int = 2
    minibatches: int = 4
    learning_rate: float = 1.5e-3
    discount: float = 0.98
    gae_lambda: float = 0.9
    clip: float = 0.2
    entropy_cost: float = 0.005
    reward_scale: float = 0.1
    test_levels: int = 200
    workdir: str = ""  # a folder for this run's log, which `mazelab plot` reads


class Agent(nn.Module):
    """A small CNN, then a GRU that also reads the last action and reward."""

    def __init__(self, frame_shape, num_actions, size=128):
        super().__init__()
        self.num_actions, self.size = num_actions, size
        self.encoder = nn.Sequential(
            nn.Conv2d(frame_shape[0], 16, kernel_size=4, stride=4),
            nn.ReLU(),
            nn.Flatten(),
        )
        features = self.encoder(torch.zeros(1, *frame_shape)).shape[1]
        self.encoder.extend([nn.Linear(features, size), nn.ReLU()])
        self.memory = nn.GRUCell(size + num_actions + 1, size)
        self.actor = nn.Linear(2 * size, num_actions)
        self.critic = nn.Linear(2 * size, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                gain = {self.actor: 0.01, self.critic: 1.0}.get(layer, 2**0.5)
                nn.init.orthogonal_(layer.weight, gain)
                nn.init.zeros_(layer.bias)

    def forward(self, frames, last_actions, last_rewards, is_first, state):
        """Inputs are (time, env, ...). Returns the policy, the values and the state afterwards."""
        seen = self.encoder(frames.flatten(0, 1) / 64 - 2).unflatten(0, is_first.shape)
        keep = ~is_first[..., None]  # An episode knows nothing of the one before it.
        last = [nn.functional.one_hot(last_actions, self.num_actions), last_rewards[..., None]]
        inputs = torch.cat([seen, torch.cat(last, -1) * keep], -1)
        states = []
        for step_inputs, step_keep in zip(inputs, keep, strict=True):
            state = self.memory(step_inputs, state * step_keep)
            states.append(state)
        both = torch.cat([seen, torch.stack(states)], -1)
        policy = torch.distributions.Categorical(logits=self.actor(both), validate_args=False)
        return policy, self.critic(both)[..., 0], state


def to_tensors(settings, *arrays):
    """One time step of each array, on the device."""
    return [torch.as_tensor(array, device=settings.device)[None] for array in arrays]


class Player:
    """Plays a batch of envs, and carries the agent's inputs and memory from step to step."""

    def __init__(self, envs, agent, settings):
        self.envs, self.agent, self.settings = envs, agent, settings
        frames, _ = envs.reset(seed=settings.seed * envs.num_envs)
        zeros = np.zeros(envs.num_envs, np.float32)
        self.inputs = to_tensors(settings, frames, zeros.astype(np.int64), zeros, zeros == 0)
        self.state = torch.zeros(envs.num_envs, agent.size, device=settings.device)

    @torch.no_grad()
    def step(self):
        """Returns what PPO learns from, then the task's own rewards and which episodes ended."""
        inputs = self.inputs
        policy, values, self.state = self.agent(*inputs, self.state)
        actions = policy.sample()
        chosen = actions[0].cpu().numpy()
        frames, points, terminated, truncated, info = self.envs.step(chosen)
        rewards, ended = np.float32(points * self.settings.reward_scale), terminated | truncated
        self.inputs = to_tensors(self.settings, frames, chosen, rewards, ended)

        # A time limit is no end of the world, so add the value of the frame that it cut off.
        targets = self.inputs[2].clone()
        if len(cut := np.flatnonzero(truncated)):
            final = np.stack(info["final_obs"][cut]), chosen[cut], rewards[cut], ~ended[cut]
            _, final_values, _ = self.agent(*to_tensors(self.settings, *final), self.state[cut])
            targets[:, cut] += self.settings.discount * final_values
        return (*inputs, actions, policy.log_prob(actions), values, targets), points, ended


def estimate_advantages(rewards, values, is_first, settings):
    """Generalised advantage estimation. `values` and `is_first` run one step past `rewards`."""
    advantages, later = torch.zeros_like(rewards), 0
    for t in reversed(range(len(rewards))):
        discount = settings.discount * ~is_first[t + 1]
        error = rewards[t] + discount * values[t + 1] - values[t]
        advantages[t] = later = error + discount * settings.gae_lambda * later
    return advantages


def learn(player, optimizer, rollout, first_state, settings):
    agent = player.agent
    *inputs, actions, old_log_probs, values, rewards = map(torch.cat, zip(*rollout, strict=True))
    with torch.no_grad():
        _, next_values, _ = agent(*player.inputs, player.state)
    is_first = torch.cat([inputs[-1], player.inputs[-1]])
    advantages = estimate_advantages(rewards, torch.cat([values, next_values]), is_first, settings)
    returns = advantages + values
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    for _ in range(settings.epochs):
        # A minibatch holds whole sequences, so that the GRU can be run along them.
        for envs in torch.randperm(settings.num_envs).chunk(settings.minibatches):
            policy, values, _ = agent(*(each[:, envs] for each in inputs), first_state[envs])
            ratio = (policy.log_prob(actions[:, envs]) - old_log_probs[:, envs]).exp()
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            gain = torch.min(ratio * advantages[:, envs], clipped * advantages[:, envs])
            value_loss = 0.5 * (values - returns[:, envs]).square()
            loss = value_loss - gain - settings.entropy_cost * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimizer.step()


def make_envs(settings):
    return gym.make_vec(
        mazelab.task_id(settings.task),
        settings.num_envs,
        width=settings.width,
        height=settings.height,
        channels_first=True,
        autoreset_mode="SameStep",  # Every step is then a transition to learn from.
        num_threads=settings.threads,
    )


def train(settings, log):
    envs = make_envs(settings)
    agent = Agent(envs.single_observation_space.shape, int(envs.single_action_space.n))
    player = Player(envs, agent.to(settings.device), settings)
    optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5, fused=True)
    scores, recent = np.zeros(settings.num_envs), deque(maxlen=settings.num_envs)

    batch = settings.num_envs * settings.rollout
    for steps in range(0, settings.steps, batch):
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - steps / settings.steps)
        rollout, first_state = [], player.state
        for _ in range(settings.rollout):
            transition, points, ended = player.step()
            rollout.append(transition)
            scores += points
            recent.extend(scores[ended])
            scores[ended] = 0
        learn(player, optimizer, rollout, first_state, settings)
        if log and recent:
            log.add(steps + batch, np.mean(recent))
        if recent and steps // batch % 50 == 0:
            print(f"{steps + batch:>10,} steps: score {np.mean(recent):.1f}", flush=True)
    envs.close()
    return agent


def evaluate(agent, settings):
    """Score the agent on the test levels, by MazeLab's protocol."""
    actions = state = None

    @torch.no_grad()
    def policy(frames, rewards, is_first):
        nonlocal actions, state
        if is_first.all():  # A new batch of episodes begins.
            actions = np.zeros(len(frames), np.int64)
            state = torch.zeros(len(frames), agent.size, device=settings.device)
        rewards = np.float32(rewards * settings.reward_scale)
        inputs = to_tensors(settings, frames, actions, rewards, is_first)
        choices, _, state = agent(*inputs, state)
        actions = choices.sample()[0].cpu().numpy()
        return actions

    frames = {"width": settings.width, "height": settings.height, "channels_first": True}
    return mazelab.evaluate(
        policy, settings.task, settings.test_levels, num_threads=settings.threads, **frames
    )


def open_log(settings):
    """Runs whose other settings agree are drawn as seeds of one method."""
    others = asdict(settings)
    folder, task, seed = (others.pop(name) for name in ("workdir", "task", "seed"))
    return Logger(folder, method="torch_ppo", task=task, seed=seed, settings=others)


def main():
    parser = argparse.ArgumentParser(formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    for field in fields(Settings):
        parser.add_argument(f"--{field.name}", type=field.type, default=field.default, help=" ")
    settings = Settings(**vars(parser.parse_args()))
    torch.manual_seed(settings.seed)
    torch.set_num_threads(settings.threads)
    log = open_log(settings) if settings.workdir else None
    evaluation = evaluate(train(settings, log), settings)
    if log:
        log.finish(evaluation)
    (test,) = evaluation["tasks"].values()
    print(f"Test score {test['mean']:.1f} ± {test['error'] or 0:.1f}")
    print(f"CPU time {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
