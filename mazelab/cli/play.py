"""`mazelab play`."""

import argparse
import contextlib
from pathlib import Path
from types import ModuleType

from mazelab.cli.action_log import write_log
from mazelab.cli.arguments import add_episode_flags, started_env
from mazelab.cli.main import Runner
from mazelab.env.options import frame_side
from mazelab.env.window import Window, load_pygame

_ACTION_SET = "defaultwithidle"


def play(parser: argparse.ArgumentParser) -> Runner:
    """Play an episode with the keyboard.

    Arrows or W and S walk and turn, A and D strafe, Space fires, M shows the map, Esc quits.
    """
    add_episode_flags(parser, width=800, height=600)
    parser.add_argument(
        "--save", type=Path, help="keep the actions, for `mazelab record --actions`"
    )
    return _run


def _run(args: argparse.Namespace) -> None:
    pygame = load_pygame()
    env, _ = started_env(args, action_set=_ACTION_SET)
    size = frame_side("width", args.width), frame_side("height", args.height)
    taken: list[str] = []
    score, shows_map, is_over = 0.0, False, False
    for draw in (env.view, env.top_down):  # Any compiling happens before the window opens.
        draw(*size)
    window = Window(*size, env.metadata["render_fps"])
    with contextlib.closing(window), contextlib.suppress(KeyboardInterrupt):
        while not is_over:
            frame = env.top_down(*size) if shows_map else env.view(*size)
            window.show(
                frame, f"MazeLab: score {score:g}, step {len(taken)}/{env.max_episode_steps}"
            )
            events = pygame.event.get()
            tapped = {event.key for event in events if event.type == pygame.KEYDOWN}
            if pygame.K_ESCAPE in tapped or any(event.type == pygame.QUIT for event in events):
                break
            shows_map ^= pygame.K_m in tapped
            taken.append(_action(pygame, tapped))
            _, reward, terminated, truncated, _ = env.step(env.action_names.index(taken[-1]))
            score, is_over = score + reward, terminated or truncated
    if args.save:
        settings = {"seed": args.seed or 0, "action_set": _ACTION_SET}
        write_log(args.save, vars(args) | settings, taken)
    print(f"Score {score:g} in {len(taken)} steps")


def _action(pygame: ModuleType, tapped: set[int]) -> str:
    held = pygame.key.get_pressed()

    def is_down(*names: str) -> bool:
        keys = [getattr(pygame, f"K_{name}") for name in names]
        return any(held[key] or key in tapped for key in keys)

    turn = "left" if is_down("LEFT") else "right" if is_down("RIGHT") else ""
    if is_down("SPACE"):
        return "fire"
    if is_down("UP", "w"):
        return f"{turn}_forward" if turn else "forward"
    for action, *keys in (("backward", "DOWN", "s"), ("strafe_left", "a"), ("strafe_right", "d")):
        if is_down(*keys):
            return action
    return turn or "idle"
