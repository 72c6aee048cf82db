"""`mazelab play`."""

import argparse
import contextlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from mazelab.cli.arguments import add_episode_flags, frame_size, start_env
from mazelab.cli.main import Runner
from mazelab.env.action_files import (
    ACTION_SET_HELP,
    format_action_set,
    parse_action_set,
    write_demonstration,
)
from mazelab.env.single import MazeEnv
from mazelab.env.window import Window, load_pygame
from mazelab.errors import UsageError
from mazelab.sim.actions import ActionSet, Row, read_action_set
from mazelab.task.definition import Task
from mazelab.task.load import load_task

# For each entry of an action: pygame's names of the keys for its negative and its positive side.
_KEYS: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = (
    (("LEFT",), ("RIGHT",)),
    (("PAGEUP", "r"), ("PAGEDOWN", "f")),
    (("a",), ("d",)),
    (("DOWN", "s"), ("UP", "w")),
    ((), ("SPACE",)),
    ((), ("j",)),
    ((), ("c",)),
)
_WIDE_TURN_KEYS = ("LSHIFT", "RSHIFT")
_KEY_NAMES = (*(key for sides in _KEYS for side in sides for key in side), *_WIDE_TURN_KEYS)


def play(parser: argparse.ArgumentParser) -> Runner:
    """Play an episode with the keyboard.

    Arrows or W and S walk and turn, A and D strafe, R and F look up and down, Shift turns widely,
    Space fires, J jumps and C crouches, where the actions can. M shows the map and Esc quits.
    Without an action that stands still, time waits for a key.
    """
    add_episode_flags(parser, height=600)
    parser.add_argument("--action-set", help=ACTION_SET_HELP)
    parser.add_argument(
        "--save", type=Path, help="a new file for the actions, which `mazelab record` can replay"
    )
    return _run


def choose_action(rows: Sequence[Row], held: Collection[str]) -> int | None:
    """The action that does most of what the held keys ask and nothing else, if there is one.

    Firing counts most, then jumping, crouching, walking, strafing, looking up or down, and turning.
    """
    asked = [[any(key in held for key in side) for side in sides] for sides in _KEYS]
    size = 1 if any(key in held for key in _WIDE_TURN_KEYS) else -1

    def is_asked(row: Row) -> bool:
        return all(sides[value > 0] for value, sides in zip(row, asked, strict=True) if value)

    def merit(number: int) -> tuple[object, ...]:
        right, down, strafe, forward, *buttons = map(abs, rows[number])
        return *buttons, forward, strafe, down > 0, right > 0, size * right, size * down

    return max((n for n, row in enumerate(rows) if is_asked(row)), key=merit, default=None)


def _run(args: argparse.Namespace) -> None:
    task = load_task(args.task)
    actions, size = _choose_action_set(task, args.action_set), frame_size(args)
    load_pygame()
    env, _ = start_env(args, action_set=actions.rows)
    taken: list[str] = []
    score = 0.0
    with _reserve_file(args.save) if args.save else contextlib.nullcontext():
        try:
            with contextlib.suppress(KeyboardInterrupt):
                for action, reward in _play_in_window(env, actions, size):
                    taken.append(env.action_names[action])
                    score += reward
        finally:
            if args.save and taken:
                episode = {"seed": args.seed or 0, "action_set": format_action_set(actions)}
                write_demonstration(args.save, task, vars(args) | episode, taken)
    print(f"Score {score:g} in {len(taken)} steps")


def _play_in_window(
    env: MazeEnv, actions: ActionSet, size: tuple[int, int]
) -> Iterator[tuple[int, float]]:
    """Yield each action and its reward, until the episode ends or the player quits."""
    pygame = load_pygame()
    keys = {name: getattr(pygame, f"K_{name}") for name in _KEY_NAMES}
    score, steps, shows_map, is_over = 0.0, 0, False, False
    for draw in (env.view, env.top_down):  # Any compiling happens before the window opens.
        draw(*size)
    with contextlib.closing(Window(*size, env.metadata["render_fps"])) as window:
        while not is_over:
            frame = env.top_down(*size) if shows_map else env.view(*size)
            window.show(frame, f"MazeLab: score {score:g}, step {steps}/{env.max_episode_steps}")
            events = pygame.event.get()
            tapped = {event.key for event in events if event.type == pygame.KEYDOWN}
            if pygame.K_ESCAPE in tapped or any(event.type == pygame.QUIT for event in events):
                return
            shows_map ^= pygame.K_m in tapped
            pressed = pygame.key.get_pressed()
            held = {name for name, key in keys.items() if pressed[key] or key in tapped}
            if (action := choose_action(actions.rows, held)) is not None:
                _, reward, terminated, truncated, _ = env.step(action)
                score, steps, is_over = score + reward, steps + 1, terminated or truncated
                yield action, reward


def _choose_action_set(task: Task, given: str | None) -> ActionSet:
    if given:
        actions = read_action_set(parse_action_set(given))
    else:  # A walker gets all the usual moves and may stand still, unless its own go further.
        usual = read_action_set("defaultwithidle")
        is_usual = set(task.action_set.rows) <= set(usual.rows) and not task.rules.rolls
        actions = usual if is_usual else task.action_set
    if not actions.rows:
        raise UsageError("Keys cannot give continuous actions. Choose another --action-set.")
    return actions


@contextlib.contextmanager
def _reserve_file(path: Path) -> Iterator[None]:
    """Claim a new name before the game starts, so that no demonstration is replaced or lost."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise UsageError(f"{path} exists. Give --save another name, or delete it.") from None
    try:
        yield
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()
