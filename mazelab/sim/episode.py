"""The start of an episode, and of each trial within it."""

import numpy as np

from mazelab.bound import Packed, call, unpack
from mazelab.jit import bindable, inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, HEIGHT, WIDTH, cell_at
from mazelab.level.plan import CELL
from mazelab.sim import placement, rng
from mazelab.sim.cues import draw_cue
from mazelab.sim.doors import redraw_doors
from mazelab.sim.effects import is_in_variant
from mazelab.sim.movement.walking import turn_by
from mazelab.sim.rng import randint, stream_start, uniform
from mazelab.sim.ruleset import LIKE, OWN_LOOK
from mazelab.sim.state import BIN, NO_KEY, NONE, NOTHING, RUNNING, Record, World
from mazelab.sim.triggers import run_timers

AMMO = 100


@kernel
def upcoming_levels(
    agents: np.ndarray, envs: np.ndarray, pool: int, listed: np.ndarray, out: np.ndarray
) -> None:
    """The task and the level of each env's next episode: as it was set, or else by its seed."""
    for k, env in enumerate(envs):
        agent = agents[env]
        start = stream_start(agent, agent["episode"], rng.LEVEL_STREAM)
        drawn = np.int64(start % np.uint64(len(listed) or pool))
        out[k, 0] = agent["next_task"]
        if agent["next_level"] != NONE:
            out[k, 1] = agent["next_level"]
        else:
            out[k, 1] = listed[drawn] if len(listed) else drawn


@bindable
def begin(
    packed: Packed, world: World, env: int, rules: Record, scratch: np.ndarray, is_episode: bool
) -> int:
    """Begin an episode or a trial. Returns a kind that has no room, or NONE.

    Its callers share one copy of this large function, through a `Bound`. That holds the handle of
    `draw_objects`, which is compiled only for a task with objects of its own.
    """
    (handle,), misfit = unpack(packed), NONE
    if is_episode:
        _begin_episode(world, env, rules, scratch)
        if rules["object_count"]:
            misfit = call(handle[0], world, env, rules, scratch, False)
    _restore_entities(world, env, rules, scratch)
    if rules["object_count"]:
        misfit = max(misfit, call(handle[0], world, env, rules, scratch, True))
    _spawn(world, env, rules, scratch)
    world.agents[env]["has_respawned"] = not is_episode
    return misfit


@bindable
def draw_objects(
    _: Packed, world: World, env: int, rules: Record, scratch: np.ndarray, for_trial: bool
) -> int:
    """Draw the places and the looks that last an episode, or else a trial."""
    agent, entities = world.agents[env], world.entities[env]
    misfit = placement.draw_places(agent, world.levels[env], entities, rules, scratch, for_trial)
    _draw_looks(agent, entities, rules, for_trial)
    return misfit


@inlined
def _begin_episode(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Start on the level that is already in the env's row."""
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    agent["random"] = stream_start(agent, agent["episode"], rng.EPISODE_STREAM)
    agent["tv_random"] = stream_start(agent, agent["episode"], rng.TV_STREAM)
    agent["episode"] += np.uint64(1)
    agent["tv_channel"] = agent["touched"][0] = agent["touched"][1] = 0
    agent["status"], agent["target"], agent["border"] = RUNNING, NONE, 0
    agent["pickups"] = agent["bins_visited"] = agent["is_firing"] = agent["is_jump_held"] = 0
    bins = (level[WIDTH] * CELL // BIN + 1) * (level[HEIGHT] * CELL // BIN + 1)
    world.visited[env, : (bins + 7) // 8] = 0

    placement.add_entities(agent, level, entities, rules, scratch)
    agent["variant"] = randint(agent, rules["variant_count"]) if rules["variant_count"] > 1 else 0


@inlined
def _restore_entities(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    if rules["varies_each_trial"]:
        agent["variant"] = randint(agent, rules["variant_count"])
    for entity in entities[: agent["entity_count"]]:
        starts_present = rules["kinds"][entity["kind"]]["starts_present"]
        entity["is_present"] = starts_present and is_in_variant(agent, rules, entity)
        entity["is_touched"] = entity["events"] = entity["arrival_tick"] = 0
    placement.move_pickups(agent, level, entities, rules, scratch)


@inlined
def _spawn(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Put the agent on a newly drawn spawn, and reset the doors. The episode's clock carries on."""
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    x, y = placement.draw_spawn(agent, level, entities, rules, scratch)
    agent["x"], agent["y"], agent["spawn_tick"] = x, y, agent["tick"]
    agent["yaw"] = rules["heading"]
    turn_by(agent, (2 * uniform(agent) - 1) * rules["heading_spread"])
    agent["vx"] = agent["vy"] = agent["vz"] = agent["turn_rate"] = agent["pitch"] = 0.0
    agent["z"] = agent["eye_lift"] = agent["crouch_ticks"] = agent["held_until"] = 0
    agent["pending"], agent["countdown"], agent["key"], agent["ammo"] = NOTHING, 0, NO_KEY, AMMO
    agent["floor_theme"] = agent["wall_theme"] = NONE

    world.openings[env, : level[DOOR_COUNT]] = 0
    world.holds[env, : level[DOOR_COUNT]] = 0
    if rules["redraw_doors"]:
        end = placement.find_route_end(agent, level, entities, rules, scratch)
        start, blocked = cell_at(level, x, y), scratch[placement.BLOCKED]
        redraw_doors(agent, level, world.openings[env], start, end, blocked, scratch)
    run_timers(world, env, rules)
    if rules["has_targets"]:
        draw_cue(agent, entities, rules, np.uint64(0))


@inner
def _draw_looks(agent: Record, entities: np.ndarray, rules: Record, for_trial: bool) -> None:
    """A kind's entities share their look."""
    entities = entities[: agent["entity_count"]]
    taken = 0  # Shuffled targets have the same looks, and this has a bit for each that one has.
    for follows in range(2):  # A look that follows another is drawn after it.
        for number in range(rules["object_count"]):
            kind = rules["kinds"][number]
            if kind["changes_each_trial"] != for_trial or follows == (
                kind["look_rule"] == OWN_LOOK
            ):
                continue
            look, count = 0, kind["end_look"] - kind["first_look"]
            for entity in entities[: len(entities) if follows else 0]:
                look = entity["look"] if entity["kind"] == kind["look_source"] else look
            if kind["look_rule"] != LIKE and count > 1:
                look = (look + follows + randint(agent, count - follows)) % count
            if rules["shuffles_targets"] and kind["is_target"]:
                while taken >> look & 1:
                    look = randint(agent, count)
                taken |= 1 << look
            drawn = rules["looks"][kind["first_look"] + look]
            for entity in entities:
                if entity["kind"] == number:
                    entity["look"], entity["shape"] = look, drawn["shape"]
                    entity["sprite"] = drawn["sprite"]
