"""Every key of a task file, declared once. Lengths are in cells, times in seconds, and angles in
degrees. `[scene]` and the generators' `[level]` tables are declared beside the code that uses them.
"""

import itertools
import math
import re
import string
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from PIL import ImageColor
from pydantic import BeforeValidator, Field, field_validator, model_validator

from mazelab.errors import UsageError
from mazelab.level.plan import CELL, COLOURS, DOOR_STYLES, MAX_SIDE
from mazelab.scene import MAX_FRAME, MIN_FRAME, SHAPES, THEMES, Scene
from mazelab.sim.actions import MAX_REPEAT, ActionSet, read_action_set
from mazelab.sim.ruleset import CATEGORY_SHAPES, MAX_LIFT, MAX_OBJECTS, MAX_SPEED
from mazelab.sim.state import MAX_SECONDS, MIN_SECONDS, ticks_in
from mazelab.support.checks import one_of, real_number, whole_number
from mazelab.support.schema import Schema

FORMAT = 3
MARKS = frozenset(string.ascii_letters + string.digits + "!$%&+=?@^~<>") - set("PHI")


def _one_or_more(read: Callable[[Any], Any]) -> BeforeValidator:
    """For a key that takes a value or a list of them."""

    def read_all(value: Any) -> tuple[Any, ...]:
        is_list = isinstance(value, tuple) and not any(isinstance(v, int | float) for v in value)
        return tuple(map(read, value if is_list else [value]))

    return BeforeValidator(read_all)


def _read_colour(value: Any) -> tuple[int, ...]:
    if isinstance(value, tuple) and len(value) == 3:
        return tuple(whole_number("Each part of a colour", part, 0, 255) for part in value)
    if isinstance(value, str) and (
        value.lower() in ImageColor.colormap or re.fullmatch("#([0-9a-fA-F]{3}){1,2}", value)
    ):
        return ImageColor.getrgb(value)[:3]
    raise UsageError(f'A colour is a CSS name, "#rrggbb" or [red, green, blue], not {value!r}.')


def _read_point(value: Any) -> tuple[float, ...]:
    if not (isinstance(value, tuple) and len(value) == 2):
        raise UsageError(f"A point is [x, y], not {value!r:.60}.")
    return tuple(real_number("Each part of a point", part, -60, MAX_SIDE + 60) for part in value)


def _read_points(value: Any) -> tuple[tuple[float, ...], ...]:
    """A point, a list of points, or a table whose lists `x` and `y` make a lattice."""
    if isinstance(value, Mapping) and value.keys() == {"x", "y"}:
        axes = (axis if isinstance(axis, list) else [axis] for axis in (value["x"], value["y"]))
        value = tuple(itertools.product(*axes))
    is_list = isinstance(value, tuple) and len(value) > 0 and isinstance(value[0], tuple)
    return tuple(map(_read_point, value if is_list else [value]))


def _read_places(value: Any) -> Any:
    if isinstance(value, str) and value not in MARKS:
        raise UsageError(f"Give points, or one character that marks the map, not {value!r}.")
    return value if isinstance(value, str) else _read_points(value)


Point = tuple[float, float]
Points = Annotated[tuple[Point, ...], BeforeValidator(_read_points)]
Names = Annotated[tuple[str, ...], _one_or_more(lambda name: name)]
DoorColours = Annotated[tuple[str, ...], _one_or_more(lambda c: one_of("door colour", c, COLOURS))]
Theme = Annotated[str, BeforeValidator(lambda name: one_of("theme", name, THEMES))]
Reward = Annotated[float, Field(ge=-1e6, le=1e6)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Reach = Annotated[float, Field(ge=0.1, le=100)]
Period = Literal["episode", "trial"]


def to_radians(degrees: float) -> float:
    return math.remainder(math.radians(degrees), math.tau)


class Trigger(Schema):
    """One of an object's `triggers`: an event, and the effects that follow it."""

    on: Literal["arrival", "wrong", "last", "stay", "spawn"] = "arrival"
    after: Seconds = 0.0
    every: Annotated[float, Field(ge=1 / 60, le=MAX_SECONDS)] | None = None

    reward: Reward = 0.0
    vanish: bool = False
    show: Names = ()
    hide: Names = ()
    open: DoorColours = ()
    shut: DoorColours = ()
    teleport: str | Annotated[Point, BeforeValidator(_read_point)] | None = None
    heading: Degrees | None = None
    speed: Annotated[float, Field(ge=0, le=MAX_SPEED / CELL)] | None = None
    lift: Annotated[float, Field(ge=0, le=MAX_LIFT / CELL)] | None = None
    hold: Seconds = 0.0
    floor: Theme | None = None
    walls: Theme | None = None
    respawn: bool = False
    end: bool = False

    def encode_effects(self, bits_of: Callable[[tuple[str, ...]], int]) -> dict[str, Any]:
        """Values for `mazelab.sim.effects.EFFECTS`, or None. `bits_of` finds objects by name."""
        x, y = self.teleport if isinstance(self.teleport, tuple) else (None, None)
        return {
            "reward": self.reward,
            "vanish": self.vanish,
            "is_pickup": self.vanish and self.on in ("arrival", "wrong"),
            "show": bits_of(self.show),
            "hide": bits_of(self.hide),
            "open": sum(1 << DOOR_STYLES.index(colour) for colour in set(self.open)),
            "shut": sum(1 << DOOR_STYLES.index(colour) for colour in set(self.shut)),
            "teleport": bits_of((self.teleport,)) if isinstance(self.teleport, str) else None,
            "teleport_x": x and round(x * CELL),
            "teleport_y": y and round(y * CELL),
            "heading": self.heading and to_radians(self.heading),
            "speed": self.speed and self.speed * CELL,
            "lift": self.lift and self.lift * CELL,
            "hold": ticks_in(self.hold),
            "floor": self.floor and THEMES.index(self.floor),
            "walls": self.walls and THEMES.index(self.walls),
            "respawn": self.respawn,
            "end": self.end,
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.model_fields_set - {"on", "after", "every"}:
            raise UsageError("A trigger needs an effect, such as reward or teleport.")
        if self.every and self.on != "stay":
            raise UsageError('every goes with on = "stay".')
        if self.on == "spawn" and not ticks_in(self.after):
            if self.respawn:
                raise UsageError("A respawn at each spawn is a trigger loop. Delay it with after.")
            if self.reward or self.end:
                raise UsageError("A spawn is no step, so a reward or an end needs after.")
        return self


class Object(Schema):
    """An `[objects.X]` table."""

    name: str | None = None

    # How it looks. With lists, it has one of their combinations at a time.
    shape: Annotated[
        tuple[str, ...],
        _one_or_more(lambda name: one_of("shape", name, [s for s in SHAPES if s != "sprite"])),
    ] = ()
    picture: Annotated[tuple[bytes, ...], _one_or_more(lambda contents: contents)] = ()
    colour: Annotated[tuple[tuple[int, int, int], ...], _one_or_more(_read_colour)] = ()
    size: Annotated[float, Field(ge=0.05, le=50)] | None = None
    lift: float = Field(default=0.0, ge=0, le=50)
    visible: bool = True
    looks_like: str | None = None
    looks_unlike: str | None = None
    new_look: Period = "episode"

    # Where it is. Without any of these, it stands on its marks, or else on `count` free cells.
    at: Annotated[str | tuple[Point, ...], BeforeValidator(_read_places)] = ()
    count: Annotated[int, Field(ge=0, le=1000)] | None = None
    within: Annotated[float, Field(gt=0, le=MAX_SIDE)] | None = None
    new_place: Period = "episode"
    panel: Points = ()
    wall: Points = ()
    round_wall: Annotated[float, Field(ge=0.5, le=MAX_SIDE / 2)] | None = None
    sides: int = Field(default=16, ge=3, le=256)
    theme: Theme = THEMES[0]
    height: Annotated[float, Field(ge=0.05, le=50)] | None = None
    present: bool = True
    only: Names = ()

    # What it does. `reward`, `touch`, `unlocks` and `wrong_reward` are short for triggers.
    reach: Reach | Literal["box"] | tuple[Reach, Reach] | tuple[Reach, Reach, Reach] = 0.45
    reward: Reward = 0.0
    touch: Literal["vanish", "stay", "respawn", "end", "unlock"] | None = None
    unlocks: Annotated[str, BeforeValidator(lambda c: one_of("door colour", c, COLOURS))] = ""
    target: bool = False
    wrong_reward: Reward | None = None
    triggers: tuple[Trigger, ...] = ()

    @property
    def is_wall(self) -> bool:
        return bool(self.wall or self.round_wall)

    @property
    def has_no_place(self) -> bool:
        """Whether it is no more than triggers that a spawn sets off."""
        return (
            bool(self.triggers)
            and self.model_fields_set <= {"name", "only", "triggers"}
            and all(trigger.on == "spawn" for trigger in self.triggers)
        )

    @property
    def usual_touch(self) -> str:
        is_fixture = self.triggers or self.panel or self.is_wall
        return self.touch or ("unlock" if self.unlocks else "stay" if is_fixture else "vanish")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, table: Any) -> Any:
        if isinstance(table, Mapping):
            if "color" in table and "colour" in table:
                raise UsageError("Give colour or color, not both.")
            table = {"colour" if key == "color" else key: value for key, value in table.items()}
            for key in table:
                one_of("key", key, cls.model_fields)
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if self.name is not None and (not self.name or "," in self.name):
            raise UsageError(f"name must be text without a comma, not {self.name!r}.")
        for keys in (
            ("shape", "picture", "looks_like", "looks_unlike"),
            ("colour", "looks_like", "looks_unlike"),
            ("at", "panel", "wall"),
            ("within", "round_wall"),
            ("count", "panel"),
        ):
            if len(both := [key for key in keys if key in given]) > 1:
                raise UsageError(f"Give {both[0]} or {both[1]}, not both.")
        has_centre = len(self.at) == 1 and not isinstance(self.at, str)
        events = {trigger.on for trigger in self.triggers}
        for key, is_met, need in (
            ("within", has_centre, "one point in at, its centre"),
            ("round_wall", has_centre, "one point in at, its centre"),
            ("sides", self.round_wall, "round_wall"),
            ("theme", self.is_wall, "wall or round_wall"),
            ("height", self.is_wall, "wall or round_wall"),
            ("wall", len(self.wall) > 1, "two points or more"),
            ("panel", len(self.panel) == 2, "two points, its ends"),
            ("wrong_reward", self.target, "target = true"),
            ("new_place", not self.panel and (self.count or self.within or not self.at), "count"),
        ):
            if key in given and not is_met:
                raise UsageError(f"{key} needs {need}.")
        if "wrong" in events and not self.target:
            raise UsageError('on = "wrong" needs target = true.')
        if (self.usual_touch == "unlock") != bool(self.unlocks):
            raise UsageError(
                'touch = "unlock" goes with unlocks, the colour of the doors that it opens.'
            )
        if self.target and not self.colour:
            raise UsageError("A target needs a colour, which its cue shows.")
        if self.is_wall or self.panel:
            allowed = _WALL_KEYS if self.is_wall else _PANEL_KEYS
            if extra := sorted(given - allowed) or sorted(events - {"spawn"}):
                raise UsageError(f"A wall or a panel is never touched, and takes no {extra[0]}.")
        return self


_FIXTURE_KEYS = {"name", "visible", "present", "only", "triggers"}
_WALL_KEYS = _FIXTURE_KEYS | {"wall", "at", "round_wall", "sides", "theme", "height"}
_PANEL_KEYS = _FIXTURE_KEYS | {"panel", "shape", "picture", "colour", "size", "lift"}
_PANEL_KEYS |= {"looks_like", "looks_unlike", "new_look"}


class Spawn(Schema):
    """The `[spawn]` table."""

    at: Points = ()  # in place of the level's P marks
    heading: Degrees | None = None  # otherwise any
    spread: float = Field(default=0.0, ge=0, le=180)  # to either side of the heading

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.spread and self.heading is None:
            raise UsageError("spread needs heading.")
        return self


class Rules(Schema):
    """The `[rules]` table."""

    seconds: float = Field(default=120.0, ge=MIN_SECONDS, le=MAX_SECONDS)
    trial_seconds: Annotated[float, Field(ge=MIN_SECONDS, le=MAX_SECONDS)] | None = None
    goal_reward: Reward = 10.0
    good_reward: Reward = 1.0
    bad_reward: Reward = -1.0
    key_reward: Reward = 1.0
    door_reward: Reward = 1.0
    step_reward: Reward = 0.0
    min_goal_distance: int = Field(default=0, ge=0, le=MAX_SIDE**2)
    object_share: float = Field(default=1.0, ge=0, le=1)
    object_categories: int = Field(default=0, ge=0, le=len(CATEGORY_SHAPES))
    pickups_to_end: int = Field(default=0, ge=0, le=MAX_SIDE**2)
    goal_ends_episode: bool = False
    redraw_doors: bool = False
    cue_seconds: Seconds = 0.0  # 0 shows the cue all the time
    movement: Literal["walk", "roll"] = "walk"  # as in DeepMind Lab, or as in Memory Maze
    pace: float = Field(default=1.0, ge=0.25, le=1)  # Below 1, a ball moves in slow motion.
    variants: Names = ()
    new_variant: Period = "episode"

    @property
    def rolls(self) -> bool:
        return self.movement == "roll"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.variants) > 32 or len(set(self.variants)) < len(self.variants):
            raise UsageError("rules.variants must be at most 32 different names.")
        if self.pace != 1 and not self.rolls:
            raise UsageError('rules.pace needs rules.movement = "roll".')
        if "new_variant" in self.model_fields_set and not self.variants:
            raise UsageError("rules.new_variant needs rules.variants.")
        return self


class Area(Schema):
    """How the cells of one letter of a map's `[variations]` look."""

    floor: Theme = THEMES[0]
    walls: Theme = THEMES[0]


class MapLevel(Schema):
    """A `[level]` table with `kind = "map"`, apart from the `map` itself."""

    legend: dict[str, str] = Field(default_factory=dict)  # a character, and its marks
    areas: dict[str, Area] = Field(default_factory=dict)
    fixed_pictures: bool = False


class OpenLevel(Area):
    """A `[level]` table with `kind = "open"`: bare floor, for a task's own walls to stand on."""

    width: int = Field(default=17, ge=3, le=MAX_SIDE)
    height: int = Field(default=17, ge=3, le=MAX_SIDE)


class TaskFile(Schema):
    format: int = Field(default=FORMAT, ge=1)
    description: str = ""
    scenario: str = ""  # its name in the episodic-curiosity launcher
    original: str = ""  # the DeepMind Lab level that it is
    score: Literal["return", "coverage"] = "return"

    # Defaults for the env options of the same names.
    action_set: Annotated[ActionSet, BeforeValidator(read_action_set)] = read_action_set("default")
    action_repeat: int = Field(default=4, ge=1, le=MAX_REPEAT)
    width: int = Field(default=84, ge=MIN_FRAME, le=MAX_FRAME)
    height: int = Field(default=84, ge=MIN_FRAME, le=MAX_FRAME)

    level: dict[str, Any] = Field(default_factory=dict)  # Its `kind` chooses its schema.
    rules: Rules = Rules()
    spawn: Spawn = Spawn()
    scene: Scene = Scene()
    objects: dict[str, Object] = Field(default_factory=dict)

    @property
    def marks(self) -> str:
        """The characters that place the task's own objects on a map."""
        own = [key for key in self.objects if len(key) == 1]
        shared = [each.at for each in self.objects.values() if isinstance(each.at, str)]
        return "".join(dict.fromkeys(own + shared))

    @property
    def shuffles_targets(self) -> bool:
        """Whether each episode deals the targets their colours, from a list that they share."""
        return any(each.target and len(each.colour) > 1 for each in self.objects.values())

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        targets = [each for each in self.objects.values() if each.target]
        if self.shuffles_targets and not all(
            each.colour == targets[0].colour
            and len(targets) <= len(set(each.colour)) == len(each.colour) <= 32
            and len(each.shape + each.picture) <= 1
            and each.new_look == "episode"
            for each in targets
        ):
            raise UsageError(
                "To shuffle the targets' colours each episode, give every target one shape and "
                "the same list of different colours: at least one for each target, and at most 32."
            )
        return self

    @model_validator(mode="after")
    def _check_delays(self) -> Self:
        trial = self.rules.trial_seconds
        for key, each in self.objects.items():
            if trial and (delay := max((t.after for t in each.triggers), default=0)) >= trial:
                raise UsageError(
                    f"A trigger of {key!r} comes after {delay:g} seconds, when its trial is over. "
                    f"Raise trial_seconds above that from {trial:g}."
                )
        return self

    @field_validator("objects")
    @classmethod
    def _check_keys(cls, objects: dict[str, Object]) -> dict[str, Object]:
        if len(objects) > MAX_OBJECTS:
            raise UsageError(f"A task may have {MAX_OBJECTS} kinds of object, not {len(objects)}.")
        for key in objects:
            if (len(key) <= 1 and key not in MARKS) or "," in key:
                raise UsageError(
                    f"{key!r} cannot be an object's mark. Use one letter other than P, H and I, "
                    "one digit, or one of !$%&+=?@^~<>; or a longer name without a comma."
                )
        return objects
