"""Turn a task file's rules and objects into the ruleset that kernels read."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mazelab.errors import UsageError
from mazelab.level import plan
from mazelab.level.plan import CELL
from mazelab.scene import SHAPES, THEMES, Sprite
from mazelab.sim import ruleset
from mazelab.sim.effects import EFFECTS
from mazelab.sim.movement.rolling import make_ball
from mazelab.sim.ruleset import BUILT_IN, EVENTS, RULES, Ruleset
from mazelab.sim.state import HIDDEN, TICKS_PER_SECOND, ticks_in
from mazelab.support.checks import one_of
from mazelab.task.schema import Object, Point, TaskFile, Trigger, to_radians

Row = dict[str, Any]

_NO_EFFECTS = {name: nothing for name, (_, nothing) in EFFECTS.items()}
_EVERY_VARIANT = 2**32 - 1
_CUE_BRIGHTNESS = 0.7  # as in Memory Maze
# DeepMind Lab collects within this box around any object, unless the player jumps over it.
_PICKUP_BOX = {"west": 50, "east": 44, "half_depth": 36, "diagonal": math.inf, "top": 36}


def compile_rules(file: TaskFile, is_generated: bool) -> Ruleset:
    """`is_generated` says that a built-in generator makes the levels, and so marks no objects."""
    return _Compiler(file, is_generated).compile()


def find_objects(file: TaskFile, name: str) -> list[int]:
    """The numbers of the objects with this key, or else with this name."""
    names = [each.name or key for key, each in file.objects.items()]
    if name in file.objects:
        return [list(file.objects).index(name)]
    one_of("object", name, dict.fromkeys([*names, *file.objects]))
    return [number for number, each in enumerate(names) if each == name]


def list_sprites(file: TaskFile, each: Object) -> list[Sprite]:
    """The looks that an object may have."""
    model = each
    if name := each.looks_like or each.looks_unlike:
        model = list(file.objects.values())[find_objects(file, name)[0]]
        if model.looks_like or model.looks_unlike or model.is_wall:
            raise UsageError(f"{name!r} has no looks of its own to follow.")
    size = each.size or model.size or 0.64 * min(file.scene.wall_height, 1)
    lift = each.lift if "lift" in each.model_fields_set else model.lift
    forms: list[tuple[str, bytes | None]] = [("sprite", picture) for picture in model.picture]
    forms = forms or [(shape, None) for shape in model.shape or ["ball"]]
    return [
        Sprite(shape, colour, picture, size, lift)
        for (shape, picture), colour in itertools.product(forms, model.colour or [None])
    ]


def count_of(key: str, each: Object, is_generated: bool) -> int:
    """How many to place at random. A mark that the user's own map leaves out means none."""
    if each.count is not None:
        return each.count
    return int(is_generated or len(key) > 1 or each.within is not None)


class _Compiler:
    def __init__(self, file: TaskFile, is_generated: bool) -> None:
        self._file, self._is_generated = file, is_generated
        self._tables: dict[str, list[Row]] = {"triggers": [], "looks": [], "points": []}
        self._sprites: dict[Sprite, int] = {}

    def compile(self) -> Ruleset:
        file, record = self._file, np.zeros(1, RULES)
        self._append("points", [_to_point(point) for point in file.spawn.at])
        kinds = self._built_in_kinds()
        for number, (key, each) in enumerate(file.objects.items()):
            try:
                kinds[number] = self._own_kind(number, key, each)
            except UsageError as error:
                raise UsageError(f"objects.{key}: {error}") from None

        _fill(record[0], self._settings([kinds[n] for n in range(len(file.objects))]))
        for number, kind in kinds.items():
            _fill(record["kinds"][0, number], kind)
        for table, rows in self._tables.items():
            for number, row in enumerate(rows):
                _fill(record[table][0, number], row)
        names = tuple(each.name or key for key, each in file.objects.items())
        return Ruleset(record, tuple(self._sprites), names)

    def _settings(self, kinds: list[Row]) -> Row:
        rules, spawn = self._file.rules, self._file.spawn
        if rules.cue_seconds and not any(kind["is_target"] for kind in kinds):
            raise UsageError("rules.cue_seconds needs an object with target = true.")
        fixed = [
            (kind["end_point"] - kind["first_point"]) * (kind["placement"] == ruleset.ON_POINTS)
            for kind in kinds
        ]
        return {name: value for name, value in rules if name in (RULES.names or ())} | {
            "rolls": rules.rolls,
            "ball": make_ball(rules.pace),
            "shuffles_targets": self._file.shuffles_targets,
            "heading": to_radians(spawn.heading or 0),
            "heading_spread": math.pi if spawn.heading is None else math.radians(spawn.spread),
            "spawn_points": len(spawn.at),
            "trial_ticks": ticks_in(rules.trial_seconds or 0),
            "cue_ticks": math.ceil(rules.cue_seconds * TICKS_PER_SECOND),
            "variant_count": len(rules.variants) or 1,
            "varies_each_trial": rules.new_variant == "trial",
            "object_count": len(kinds),
            "wall_count": sum(n for n, kind in zip(fixed, kinds, strict=True) if kind["is_wall"]),
            "unmarked_count": sum(fixed) + sum(kind["count"] for kind in kinds),
            "has_targets": any(kind["is_target"] for kind in kinds),
            "draws_barriers": any(
                kind["is_barrier"] and kind["placement"] == ruleset.ON_MARKS and kind["count"]
                for kind in kinds
            ),
        }

    def _built_in_kinds(self) -> dict[int, Row]:
        """The goal, good and bad pickups, and keys: what a level's own marks place."""
        rules = self._file.rules
        ending = "end" if rules.goal_ends_episode else "respawn"
        effects = {
            plan.GOAL: {"reward": rules.goal_reward, ending: True},
            plan.GOOD: {"reward": rules.good_reward, "is_pickup": True},
            plan.BAD: {"reward": rules.bad_reward, "is_pickup": True},
            plan.KEY: {"reward": rules.key_reward, "carry": True},
        }
        first_look, end_look = self._append("looks", [{}])
        kinds = {}
        for role, own in effects.items():
            triggers = [_to_trigger("arrival", own | {"vanish": True})]
            if role == plan.GOOD and not rules.pickups_to_end:
                triggers.append(_to_trigger("last", {"respawn": True}))
            kind = _to_reach("box") | {"first_look": first_look, "end_look": end_look}
            kind["first_trigger"], kind["end_trigger"] = self._append("triggers", triggers)
            # While there is a goal, the last apple is not the last of its group.
            kind["group"] = BUILT_IN + (plan.GOAL if role == plan.GOOD else role)
            kinds[BUILT_IN + role] = kind | {"variants": _EVERY_VARIANT, "starts_present": True}
        return kinds

    def _own_kind(self, number: int, key: str, each: Object) -> Row:
        variants = self._file.rules.variants
        only = {variants.index(one_of("variant", name, variants)) for name in each.only}
        kind = _to_reach(each.reach) | self._placement(key, each) | self._looks(each)
        if each.is_wall or each.panel or each.has_no_place:
            kind["extent"] = -1
        triggers = self._triggers(each)
        kind["first_trigger"], kind["end_trigger"] = self._append("triggers", triggers)
        kind["is_barrier"] = any(_takes_agent_away(trigger) for trigger in triggers)
        if (
            kind["is_barrier"]
            and kind["moves_each_trial"]
            and kind["placement"] == ruleset.ON_MARKS
        ):
            raise UsageError("It could block the way, so to move each trial it needs places in at.")
        return kind | {
            "group": number,
            "is_target": each.target,
            "variants": sum(1 << variant for variant in only) or _EVERY_VARIANT,
            "starts_present": each.present,
            "is_wall": each.is_wall,
            "theme": THEMES.index(each.theme),
            "height": each.height or 0,
        }

    def _triggers(self, each: Object) -> list[Row]:
        touch = each.usual_touch
        short: Row = {"vanish": touch != "stay", "is_pickup": touch == "vanish"}
        short |= {"respawn": touch == "respawn", "end": touch == "end"}
        short |= {"open": 1 << plan.DOOR_STYLES.index(each.unlocks)} if each.unlocks else {}
        rows = []
        if each.reward or touch != "stay":
            rows.append(_to_trigger("arrival", short | {"reward": each.reward}))
        if each.wrong_reward is not None:
            rows.append(_to_trigger("wrong", short | {"reward": each.wrong_reward}))
        rows += [self._trigger(trigger) for trigger in each.triggers]
        return sorted(rows, key=lambda row: row["event"] == ruleset.LAST)

    def _trigger(self, trigger: Trigger) -> Row:
        def bits_of(names: tuple[str, ...]) -> int:
            return sum({1 << n for name in names for n in find_objects(self._file, name)})

        if trigger.shut and self._file.rules.redraw_doors:
            raise UsageError("With rules.redraw_doors, doors never move, so none can be shut.")
        times = {"after": ticks_in(trigger.after), "every": max(ticks_in(trigger.every or 0), 1)}
        return _to_trigger(trigger.on, trigger.encode_effects(bits_of) | times)

    def _placement(self, key: str, each: Object) -> Row:
        mark = each.at if isinstance(each.at, str) else key if len(key) == 1 else ""
        points = [] if isinstance(each.at, str) else [_to_point(point) for point in each.at]
        if each.is_wall or each.panel:
            placement, points = ruleset.ON_POINTS, _to_segments(each)
        elif each.has_no_place:
            placement, points = ruleset.ON_POINTS, [_to_point((-1, -1))]
        elif each.within:
            placement = ruleset.IN_DISC
        elif points:
            placement = ruleset.ON_POINTS if each.count is None else ruleset.AMONG_POINTS
        else:
            is_drawn = each.at and each.count is not None
            placement = ruleset.AMONG_MARKS if is_drawn else ruleset.ON_MARKS
        is_counted = placement != ruleset.ON_POINTS and (
            placement != ruleset.ON_MARKS or not each.at
        )
        first_point, end_point = self._append("points", points)
        return {
            "placement": placement,
            "mark": ord(mark) if mark else -1,
            "first_point": first_point,
            "end_point": end_point,
            "disc": round((each.within or 0) * CELL),
            "count": count_of(key, each, self._is_generated) * is_counted,
            "count_on_own_map": count_of(key, each, False) * is_counted,
            "moves_each_trial": each.new_place == "trial",
        }

    def _looks(self, each: Object) -> Row:
        sprites, is_visible = list_sprites(self._file, each), each.visible and not each.has_no_place
        looks = []
        for sprite in sprites:
            number = 0 if is_visible else HIDDEN
            if is_visible and not each.is_wall:
                number = self._sprites.setdefault(sprite, len(self._sprites) + 1)
            looks.append({"shape": SHAPES.index(sprite.shape), "sprite": number})
            if each.target and sprite.colour:
                looks[-1]["colour"] = _to_word(sprite.colour)
                looks[-1]["cue"] = to_cue(sprite.colour)
        kind: Row = {"changes_each_trial": each.new_look == "trial"}
        kind["first_look"], kind["end_look"] = self._append("looks", looks)
        if name := each.looks_like or each.looks_unlike:
            kind["look_rule"] = ruleset.LIKE if each.looks_like else ruleset.UNLIKE
            kind["look_source"] = source = find_objects(self._file, name)[0]
            kind["changes_each_trial"] |= (
                list(self._file.objects.values())[source].new_look == "trial"
            )
        if len(sprites) == 1 and (each.looks_unlike or "new_look" in each.model_fields_set):
            raise UsageError("It needs a list of shapes, pictures or colours to draw a look from.")
        return kind

    def _append(self, table: str, rows: list[Row]) -> tuple[int, int]:
        """Returns where the rows start and end."""
        first, (limit,) = len(self._tables[table]), RULES[table].shape
        self._tables[table] += rows
        if len(self._tables[table]) > limit:
            raise UsageError(f"The task has over {limit:,} {table}, which is the limit.")
        return first, len(self._tables[table])


def _fill(record: Any, values: Row) -> None:
    for name, value in values.items():
        record[name] = value


def _to_trigger(event: str, effects: Row) -> Row:
    given = {name: value for name, value in effects.items() if value is not None}
    return _NO_EFFECTS | {"event": EVENTS.index(event), "after": 0} | given


def _takes_agent_away(trigger: Row) -> bool:
    teleports = trigger["teleport"] or not math.isnan(trigger["teleport_x"])
    is_touch = trigger["event"] in (ruleset.ARRIVAL, ruleset.WRONG)
    return is_touch and bool(teleports or trigger["respawn"] or trigger["end"])


def _to_reach(reach: Any) -> Row:
    if reach == "box":
        return _PICKUP_BOX | {"extent": _PICKUP_BOX["west"]}
    if isinstance(reach, float):
        return {"radius": reach * CELL, "top": math.inf, "extent": math.ceil(reach * CELL)}
    across, deep, diagonal = (CELL * length for length in (*reach, math.inf)[:3])
    box = {"west": across, "east": across, "half_depth": deep, "diagonal": diagonal}
    return box | {"top": math.inf, "extent": math.ceil(max(across, deep))}


def to_cue(colour: Sequence[int]) -> int:
    """The border that names a target of this colour."""
    return _to_word([int(_CUE_BRIGHTNESS * part) for part in colour])


def _to_word(colour: Sequence[int]) -> int:
    return int.from_bytes(bytes([*colour, 255]), "little")


def _to_point(point: Point) -> Row:
    return {"x": round(point[0] * CELL), "y": round(point[1] * CELL)}


def _to_segments(each: Object) -> list[Row]:
    corners = np.array(each.panel or each.wall or each.at) * CELL
    if each.round_wall:  # Its radius is to the middle of each side, and one side faces along x.
        angles = (np.arange(each.sides + 1) + 0.5) * math.tau / each.sides
        radius = each.round_wall * CELL / math.cos(math.pi / each.sides)
        corners = corners + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    segments = []
    for (x, y), (end_x, end_y) in itertools.pairwise(np.rint(corners).astype(int).tolist()):
        if (x, y) == (end_x, end_y):
            raise UsageError(f"The point [{x / CELL:g}, {y / CELL:g}] comes twice in a row.")
        if max(abs(x), abs(y), abs(end_x - x), abs(end_y - y)) >= 2**15:
            raise UsageError("It reaches too far outside the largest level.")
        segments.append({"x": x, "y": y, "span_x": end_x - x, "span_y": end_y - y})
    return segments
