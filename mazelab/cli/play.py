"""`mazelab play`."""

import argparse
import contextlib
from pathlib import Path
from types import ModuleType

from mazelab.cli.action_log import write_log
from mazelab.cli.action_table import ACTION_SET_HELP, given_action_set, spelled
from mazelab.cli.arguments import add_episode_flags, frame_size, named_task, started_env
from mazelab.cli.keyboard import KEY_NAMES, chosen_action
from mazelab.cli.main import Runner
from mazelab.env.window import Window, load_pygame
from mazelab.errors import UsageError
from mazelab.sim.actions import ActionSet, read_action_set


def play(parser: argparse.ArgumentParser) -> Runner:
    """Play an episode with the keyboard.

    Arrows or W and S walk and turn, A and D strafe, R and F look up and down, Shift turns widely
    and Space fires, where the actions can. M shows the map and Esc quits. Without an action that
    stands still, time waits for a key.
    """
    add_episode_flags(parser, height=600)
    parser.add_argument("--action-set", help=ACTION_SET_HELP)
    parser.add_argument(
        "--save", type=Path, help="keep the actions, for `mazelab record --actions`"
    )
    return _run


def _run(args: argparse.Namespace) -> None:
    actions, size = _action_set(args), frame_size(args)
    pygame = load_pygame()
    env, _ = started_env(args, action_set=actions.rows)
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
            if (action := chosen_action(actions.rows, _held(pygame, tapped))) is not None:
                taken.append(env.action_names[action])
                _, reward, terminated, truncated, _ = env.step(action)
                score, is_over = score + reward, terminated or truncated
    if args.save:
        settings = {"seed": args.seed or 0, "action_set": spelled(actions)}
        write_log(args.save, vars(args) | settings, taken)
    print(f"Score {score:g} in {len(taken)} steps")


def _action_set(args: argparse.Namespace) -> ActionSet:
    if args.action_set:
        actions = read_action_set(given_action_set(args.action_set))
    else:  # A walker gets all the usual moves and may stand still, unless its own go further.
        task, usual = named_task(args.task), read_action_set("defaultwithidle")
        is_usual = set(task.action_set.rows) <= set(usual.rows) and not task.rules.rolls
        actions = usual if is_usual else task.action_set
    if not actions.rows:
        raise UsageError("Keys cannot give continuous actions. Choose another --action-set.")
    return actions


def _held(pygame: ModuleType, tapped: set[int]) -> set[str]:
    pressed = pygame.key.get_pressed()
    keys = {name: getattr(pygame, f"K_{name}") for name in KEY_NAMES}
    return {name for name, key in keys.items() if pressed[key] or key in tapped}
