"""Train a small recurrent model on Memory9x9, freeze it, and probe what it knows of the maze.

    python examples/probe_memory.py

As in Memory Maze's benchmark, the model gets frames and actions, and only the probe is told the
agent's true position and direction. This model first learns from the labels, like the benchmark's
"supervised" baseline. To probe a model of your own, keep `probe_model` and drop that first stage.
"""

import argparse
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from mazelab.data import Episodes, object_score, wall_score

SIDE, TARGETS, ACTIONS = 9, 3, 6
WIDTH, HEIGHT, STRIDE = 24, 16, 4  # The model looks at every fourth frame.
STATE, VIEW = 256, 15  # VIEW is the side of the map that the probe draws around the agent.
LABELS = ("agent_pos", "agent_dir", "maze_layout", "targets_vec")


def thin_out(episode):
    """Every fourth entry, with all four actions that led to it."""
    kept = {key: episode[key][::STRIDE].astype(np.float32) for key in LABELS}
    actions = np.pad(episode["action"], ((STRIDE - 1, 0), (0, 0)))
    return kept | {
        "image": episode["image"][::STRIDE],
        "action": actions.reshape(-1, STRIDE * ACTIONS),
    }


def make_batches(count, size, **settings):
    episodes = Episodes("Memory9x9", count, width=WIDTH, height=HEIGHT, **settings)

    def collate(items):
        return torch.utils.data.default_collate([thin_out(episode) for episode in items])

    return torch.utils.data.DataLoader(episodes, size, collate_fn=collate)


class Model(nn.Module):
    def __init__(self, has_memory):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 32, kernel_size=4, stride=4),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * (WIDTH // 4) * (HEIGHT // 4), 128),
            nn.LayerNorm(128),
            nn.ELU(),
        )
        inputs = 128 + STRIDE * ACTIONS
        self.has_memory = has_memory
        self.core = nn.GRU(inputs, STATE, batch_first=True)

    def forward(self, batch, state=None):
        pixels = batch["image"].flatten(0, 1).permute(0, 3, 1, 2).float() / 64 - 1
        features = self.encoder(pixels).unflatten(0, batch["action"].shape[:2])
        inputs = torch.cat([features, batch["action"]], dim=2)
        if self.has_memory:
            return self.core(inputs, state)
        # The same network, with its state wiped before each frame.
        outputs, _ = self.core(inputs.flatten(0, 1)[:, None])
        return outputs.view(*inputs.shape[:2], STATE), None


class Probe(nn.Module):
    """Reads a map around the agent from the state, and lays it on the maze by the true pose."""

    def __init__(self):
        super().__init__()
        self.surroundings = nn.Linear(STATE, VIEW * VIEW)
        self.from_pose = nn.Sequential(
            nn.Linear(6, 64), nn.ELU(), nn.Linear(64, 64), nn.ELU(), nn.Linear(64, SIDE * SIDE)
        )
        self.objects = nn.Sequential(
            nn.Linear(STATE + 6, 128), nn.ELU(), nn.Linear(128, 2 * TARGETS)
        )
        centres = torch.arange(SIDE) + 0.5
        self.cells = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=2)

    def forward(self, states, batch):
        leading, states = states.shape[:2], states.flatten(0, 1)
        position, ahead = (batch[key].flatten(0, 1) for key in ("agent_pos", "agent_dir"))
        axes = torch.stack([ahead.flip(1) * torch.tensor([1, -1]), ahead], dim=2)  # right, ahead
        cells = (self.cells.view(1, -1, 2) - position[:, None]) @ axes
        middle = cells[:, SIDE * SIDE // 2]
        pose = torch.cat([position / 2 - SIDE / 4, ahead, middle / 2], dim=1)

        around = self.surroundings(states).view(-1, 1, VIEW, VIEW)
        walls = functional.grid_sample(around, cells[:, None] / 5, align_corners=True)
        walls = 3 * (walls.flatten(1) + self.from_pose(pose))
        objects = 3 * self.objects(torch.cat([states, pose], dim=1)).view(-1, TARGETS, 2)
        objects = objects + middle[:, None]
        return walls.view(*leading, SIDE, SIDE), objects.view(*leading, TARGETS, 2)


def probe_loss(probe, states, batch):
    walls, objects = probe(states, batch)
    wall_loss = functional.binary_cross_entropy_with_logits(walls, batch["maze_layout"])
    return wall_loss + 0.05 * functional.mse_loss(objects, batch["targets_vec"])


def split_in_time(batch, length):
    starts = range(0, batch["action"].shape[1] - 1, length)
    return [{key: value[:, t : t + length] for key, value in batch.items()} for t in starts]


class Learner:
    def __init__(self, modules, updates):
        self.parameters = [parameter for module in modules for parameter in module.parameters()]
        self.optimiser = torch.optim.AdamW(self.parameters, fused=True)
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(
            self.optimiser, 3e-3, updates + 1, pct_start=0.05, anneal_strategy="linear"
        )

    def update(self, loss):
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 0.5)
        self.optimiser.step()
        self.schedule.step()


def train_models(models, count):
    """Each episode is played once, in ten parts, and the state is carried from part to part."""
    batches, probes = make_batches(count, 16), [Probe() for _ in models]
    learners = [Learner(pair, 10 * len(batches)) for pair in zip(models, probes, strict=True)]
    for number, batch in enumerate(batches):
        losses = []
        for model, probe, learner in zip(models, probes, learners, strict=True):
            state, total = None, 0.0
            for part in split_in_time(batch, 25):
                states, state = model(part, state)
                learner.update(loss := probe_loss(probe, states, part))
                state, total = None if state is None else state.detach(), total + loss.item()
            losses.append(f"{total / 10:.3f}")
        if number % 50 == 0:
            print(f"{16 * number:,} episodes: losses {' and '.join(losses)}", flush=True)


def probe_model(model, count, eval_count):
    """Fit a new probe to the frozen model's states, and return its wall and object scores."""
    batches, probe = make_batches(count, 16, seed=1), Probe()
    learner = Learner([probe], 10 * len(batches))
    for batch in batches:
        with torch.no_grad():
            batch["states"] = model(batch)[0]
        for k in range(10):
            part = {key: value[:, k::10] for key, value in batch.items()}
            learner.update(probe_loss(probe, part["states"], part))

    batch = next(iter(make_batches(eval_count, eval_count, split="test")))
    with torch.no_grad():
        walls, objects = probe(model(batch)[0], batch)
    return (
        wall_score(walls.sigmoid(), batch["maze_layout"]),
        object_score(objects, batch["targets_vec"]),
    )


def score_constant(count, eval_count):
    train = next(iter(make_batches(count, count)))
    test = next(iter(make_batches(eval_count, eval_count, split="test")))
    return (
        wall_score(train["maze_layout"].mean((0, 1)), test["maze_layout"]),
        object_score(train["targets_vec"].mean((0, 1)), test["targets_vec"]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=8000, help="to train the models on")
    parser.add_argument("--probe-episodes", type=int, default=1600)
    parser.add_argument("--eval-episodes", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # The network is too small to gain from more.

    models = {"no memory": Model(has_memory=False), "recurrent": Model(has_memory=True)}
    train_models(list(models.values()), args.episodes)
    scores = {"constant": score_constant(min(args.probe_episodes, 500), args.eval_episodes)}
    for name, model in models.items():
        scores[name] = probe_model(model, args.probe_episodes, args.eval_episodes)
    print(f"{'':10} Walls (% right)  Objects (squared error)")
    for name, (walls, objects) in scores.items():
        print(f"{name:10} {walls:15.1f}  {objects:23.1f}")
    print(f"{time.process_time():.0f} seconds of CPU time")


if __name__ == "__main__":
    main()
