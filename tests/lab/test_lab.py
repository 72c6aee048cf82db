"""`Lab` against figures measured in DeepMind Lab, and against the Gymnasium env."""

import threading
from itertools import product

import numpy as np
import pytest

import mazelab.lab
from helpers import assert_same, distances, make
from mazelab.lab import Lab

SMALL = "explore_goal_locations_small"
LEVELS = {
    "explore_goal_locations_small": "SparseSmall",
    "explore_goal_locations_large": "Sparse",
    "explore_obstructed_goals_small": "SparseDoorsSmall",
    "explore_obstructed_goals_large": "SparseDoors",
    "explore_object_locations_small": "ObjectLocationsSmall",
    "explore_object_locations_large": "ObjectLocationsLarge",
    "explore_object_rewards_few": "ObjectRewardsFew",
    "explore_object_rewards_many": "ObjectRewardsMany",
    "rooms_keys_doors_puzzle": "Dense1",
    "rooms_collect_good_objects_train": "Dense2",
    "rooms_collect_good_objects_test": "Dense2Test",
    "rooms_watermaze": "Watermaze",
    "rooms_select_nonmatching_object": "NonMatching",
    "rooms_exploit_deferred_effects_train": "DeferredEffects",
    "rooms_exploit_deferred_effects_test": "DeferredEffectsTest",
    "seekavoid_arena_01": "SeekAvoid",
    **{f"nav_maze_static_0{n}": f"NavStatic{n}" for n in (1, 2, 3)},
    **{f"nav_maze_random_goal_0{n}": f"NavRandomGoal{n}" for n in (1, 2, 3)},
}
POSITION, ANGLES, LAYOUT = "DEBUG.POS.TRANS", "DEBUG.POS.ROT", "DEBUG.MAZE.LAYOUT"
HALL = "\n".join(["*" * 13, *["*" + " " * 11 + "*"] * 11, "*" * 13])
HALL = HALL[: 6 * 14 + 6] + "P" + HALL[6 * 14 + 7 :]


def action(right=0, down=0, strafe=0, forward=0, fire=0, jump=0, crouch=0):
    return np.array([right, down, strafe, forward, fire, jump, crouch], np.intc)


def started(*names, level=SMALL, seed=1, **config):
    config = {"width": "32", "height": "24"} | {key: str(value) for key, value in config.items()}
    lab = Lab(f"contributed/dmlab30/{level}", list(names), config)
    lab.reset(seed=seed)
    return lab


def seen(lab):
    values = list(lab.observations().values())
    return values[0] if len(values) == 1 else values


def face(lab, yaw):
    lab.step([(lab.observations()[ANGLES][1] - yaw) / 0.1056 / 4, 0, 0, 0, 0, 0, 0], 4)


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_is_the_env_of_the_same_seed_to_the_end(level):
    lab = started("RGB_INTERLEAVED", level=level, seed=7, episodeLengthSeconds=30)
    env = make(LEVELS[level], width=32, height=24, look="lab", action_set="popart", seconds=30)
    frame, _ = env.reset(seed=7, options={"level": 7})
    chance, score, has_ended = np.random.default_rng(0), 0, False
    while not has_ended:
        assert lab.is_running() and np.array_equal(seen(lab), frame)
        chosen = env.shortest_path_action() if chance.random() < 0.8 else chance.integers(15)
        frame, reward, *ends, _ = env.step(chosen)
        assert lab.step(np.intc(env.action_table[chosen]), num_steps=4) == reward
        score, has_ended = score + reward, any(ends)
    assert score > 0 and not lab.is_running() and np.array_equal(seen(lab), frame)


def test_the_life_cycle():
    lab = Lab(SMALL, ["FRAMES_REMAINING_AT_60"], {"episodeLengthSeconds": "2"})

    def refuses(*calls):
        assert lab.is_running() is False
        for call in (*calls, lambda: lab.step(action())):
            with pytest.raises(RuntimeError, match="Environment in wrong status"):
                call()

    refuses(lab.observations, lab.events)
    for _ in range(2):
        assert lab.reset(episode=3, seed=1) is True
        assert (lab.num_steps(), lab.events(), seen(lab)) == (0, [], [120])
        assert lab.step(action(), num_steps=0) == 0.0 and lab.step(action()) == 0.0
        assert seen(lab) == [119]
        while lab.is_running():
            assert type(lab.step(action(), num_steps=7)) is float
        assert (lab.num_steps(), lab.events(), seen(lab)) == (120, [], [0])
        refuses()
    lab.reset()
    while lab.is_running():
        lab.step(action(), 7)
    assert lab.num_steps() == 126
    assert (lab.close(), lab.close()) == (True, False)
    refuses(lab.observations, lab.events, lab.reset)


def test_the_module_and_the_class_have_the_originals_names():
    assert {name for name in dir(started()) if not name.startswith("_")} == {
        *("reset", "step", "observations", "is_running", "num_steps", "events", "close"),
        *("observation_spec", "action_spec", "properties", "read_property", "write_property"),
    }
    mazelab.lab.set_runfiles_path("elsewhere")
    assert (mazelab.lab.version(), mazelab.lab.runfiles_path()) == ("1.0", "elsewhere")
    spec = started().action_spec()
    assert spec[1] == {"min": -512, "max": 512, "name": "LOOK_DOWN_UP_PIXELS_PER_FRAME"}
    assert [(each["min"], each["max"]) for each in spec[2:]] == [(-1, 1)] * 2 + [(0, 1)] * 3
    assert Lab(SMALL, []).observation_spec()[0] == {
        "name": "RGB_INTERLEAVED",
        "shape": (240, 320, 3),
        "dtype": np.uint8,
    }


def test_seeds():
    def start(seed, **config):
        return str(seen(started(LAYOUT, ANGLES, seed=seed, **config)))

    assert start(1) == start(np.int64(1)) == start(2**32 + 1) != start(2)
    assert start(-1) == start(2**31 - 1)
    assert start(None) != start(None)
    assert start(1, mixerSeed="0x600D5EED") == start(1, mixerSeed=0x600D5EED)
    mazes = [seen(started(LAYOUT, seed=s, mixerSeed=m)) for s in range(4) for m in range(4)]
    assert len(set(mazes)) == 16
    for mixer, split in ((0x600D5EED, "test"), (0x2B79ED94, "valid")):
        env = make("SparseSmall", split=split).unwrapped
        env.reset(options={"level": 5})
        assert seen(started(LAYOUT, seed=5, mixerSeed=mixer)) == env.layout()


def test_every_observation_is_as_its_spec_says_and_the_programs_own():
    specs = started().observation_spec()
    lab = started(*(spec["name"] for spec in specs))
    lab.step(action(right=9, down=30, forward=1), 5)
    first, again = lab.observations(), lab.observations()
    for spec in specs:
        value = first[spec["name"]]
        if spec["dtype"] is str:
            assert type(value) is str and spec["shape"] == ()
            continue
        assert value.shape == tuple(n or 1 for n in spec["shape"]) and value.dtype == spec["dtype"]
        assert value.flags.c_contiguous and np.array_equal(value, again[spec["name"]])
        value[:] = 77  # This must show in no other array, now or later.
    assert_same(lab.observations(), again)

    rgb, rgbd = again["RGB_INTERLEAVED"], again["RGBD_INTERLEAVED"]
    assert rgb.shape == (24, 32, 3) and rgb.std() > 10
    assert_same(rgbd[..., :3], rgb)
    assert_same(again["BGRD_INTERLEAVED"], rgbd[..., [2, 1, 0, 3]])
    assert_same(again["BGR_INTERLEAVED"], rgb[..., ::-1])
    assert_same(again["RGBD"], np.moveaxis(rgbd, 2, 0))
    assert_same(again["DEBUG.CAMERA.PLAYER_VIEW_NO_RETICLE"], np.moveaxis(rgb, 2, 0))
    rgb[10:13, 14:17] = 200
    assert_same(again["DEBUG.CAMERA_INTERLEAVED.PLAYER_VIEW"], rgb)
    assert again["INSTR"] == "" and started().observations() == {}


def test_depth_is_an_eight_bit_z_buffer():
    lab = started("RGBD", ANGLES, overrideEntityLayer="*****\n*P  *\n*****")
    face(lab, 0)
    far = seen(lab)[0][3]
    lab.step(action(forward=1), 120)
    assert (far[0, 16], far[12, 16]) == (255, 251)  # the sky, and a wall 250 units away
    assert abs(int(seen(lab)[0][3, 12, 16]) - 193) <= 1


def test_units_and_signs():
    names = POSITION, ANGLES, "VEL.TRANS", "VEL.ROT", "DEBUG.PLAYERS.VELOCITY"
    lab = started(*names, "DEBUG.PLAYERS.EYE.POS", overrideEntityLayer=HALL)
    position, *_, eye = seen(lab)
    assert position.tolist() == [650, 650, 25.125]
    assert eye[0] == pytest.approx([650, 650, 51.1], abs=0.1)
    face(lab, 90)
    lab.step(action(forward=1), 12)
    position, _, own, _, world, _ = seen(lab)
    assert position[:2] == pytest.approx([650, 650 + 6.74 + 16.13 + 20.73], abs=1.5)
    assert [*own, *world[0]] == pytest.approx([320, 0, 0, 0, 320, 0], abs=1)
    lab.step(action(strafe=1), 40)
    assert seen(lab)[2] == pytest.approx([0, -320, 0], abs=6)

    lab.step(action(right=20, down=10), 4)
    assert seen(lab)[1] == pytest.approx([4.224, 90 - 8.448, 0], abs=0.01)
    assert seen(lab)[3] == pytest.approx([66, -132, 0])
    lab.step(action(down=-512), 4)
    assert [seen(lab)[1][0], *seen(lab)[3]] == pytest.approx([-87.89, 0, 0, 0])


@pytest.mark.parametrize(
    ("level", "spawns"),
    [
        ("rooms_select_nonmatching_object", [(-232, -64)]),
        ("seekavoid_arena_01", [(192, -128)]),
        (
            "rooms_exploit_deferred_effects_test",
            product(range(-208, 273, 120), range(-240, 241, 120)),
        ),
        ("nav_maze_random_goal_01", product(range(50, 1000, 100), range(50, 500, 100))),
        (
            "rooms_watermaze",
            zip(
                (712, 504, 0, -488, -728, -496, 0, 504),
                (0, 504, 720, 488, 0, -496, -712, -504),
                strict=True,
            ),
        ),
    ],
)
def test_positions_are_in_the_originals_coordinates(level, spawns):
    lab, found = started(POSITION, "DEBUG.PLAYERS.EYE.POS", level=level), set()
    for seed in range(400):
        lab.reset(seed=seed)
        found.add(tuple(seen(lab)[0][:2]))
    assert found == set(spawns)
    assert seen(lab)[1][0, 2] == pytest.approx(50.1 + 16 * ("water" in level), abs=1.01)


def test_jump_and_crouch():
    lab = started("DEBUG.PLAYERS.EYE.POS", POSITION, "VEL.TRANS", overrideEntityLayer=HALL)
    heights = []
    for _ in range(60):  # Holding the button gives one jump.
        lab.step(action(jump=1))
        heights.append(seen(lab)[0][0, 2] - 1)
        assert heights[-1] - seen(lab)[1][2] == pytest.approx(50.1 - 25.125)
    measured = {1: 54.6, 10: 83.0, 20: 94.9, 30: 85.7, 41: 52.6, 43: 50.1, 60: 50.1}
    assert [heights[n - 1] for n in measured] == pytest.approx(list(measured.values()), abs=2.5)
    lab.step(action(jump=1, crouch=1), 2)
    assert seen(lab)[0][0, 2] == pytest.approx(51.1)
    for frames in (1, 30):
        lab.step(action(crouch=1, forward=1), frames)
        assert (seen(lab)[0][0, 2], seen(lab)[1][2]) == pytest.approx((37.1, 25.125))
    assert seen(lab)[2] == pytest.approx([80, 0, 0], abs=2)
    lab.step(action())
    assert seen(lab)[0][0, 2] == pytest.approx(51.1)
    lab.step(action(jump=1))
    assert seen(lab)[2][2] == pytest.approx(round(270 - 800 * 0.016))


@pytest.mark.parametrize("level", [SMALL, "rooms_watermaze", "nav_maze_static_01"])
def test_any_action_within_the_spec_plays(level):
    lab, random = started("RGBD", level=level), np.random.default_rng(0)
    low, high = np.array([(each["min"], each["max"]) for each in lab.action_spec()]).T
    for _ in range(200):
        lab.step(random.integers(low, high, endpoint=True).astype(np.intc))
        assert seen(lab).shape == (4, 24, 32)
    assert lab.num_steps() == 200


def test_the_engines_keys_that_draw_nothing_here():
    keys = {
        "maxAltCameraWidth": 1,
        "hasAltCameras": "false",
        "minimalUI": "true",
        "server": "false",
    }
    assert_same(seen(started("RGB", **keys)), seen(started("RGB")))
    names = "DEBUG.PLAYER_ID", "DEBUG.PLAYERS.ID", "DEBUG.PLAYERS.NAME"
    assert seen(started(*names, playerName="Ada")) == [[1], [1], "Ada"]


def test_the_current_layers_are_properties():
    lab = started(LAYOUT, "DEBUG.MAZE.VARIATION")
    keys = "params.currentEntityLayer", "params.currentVariationsLayer"
    first = [lab.read_property(key) for key in keys]
    assert first == seen(lab) and "P" in first[0] and "A" in first[1]
    lab.reset(seed=2)
    assert first != [lab.read_property(key) for key in keys] == seen(lab)
    for key, layer in zip(keys, first, strict=True):
        with pytest.raises(TypeError, match="not writable"):
            lab.write_property(key, layer)
        lab.write_property(key.replace("current", "override"), layer)
    lab.reset(seed=3)
    assert [lab.read_property(key) for key in keys] == first


def test_a_lower_fps_makes_longer_frames():
    lab = started(ANGLES, "MAP_FRAME_NUMBER", fps=30, episodeLengthSeconds=1)
    yaw = seen(lab)[0][1]
    lab.step(action(right=20), 4)
    assert (yaw - seen(lab)[0][1]) % 360 == pytest.approx(16.9, abs=0.01) and seen(lab)[1] == [4]
    lab.step(action(), 25)
    assert lab.is_running() and lab.step(action()) == 0 and not lab.is_running()


def test_frames_at_a_goal():
    lab = started("MAP_FRAME_NUMBER", POSITION, ANGLES, overrideEntityLayer="*****\n*P G*\n*****")
    assert seen(lab)[0] == [0]
    face(lab, 0)
    while not (reward := lab.step(action(forward=1))):
        assert seen(lab)[0] == [lab.num_steps()] and lab.num_steps() < 100
    assert reward == 10 and seen(lab)[0] == [lab.num_steps()]
    for number, is_at_spawn in ((1, False), (2, True), (3, True)):
        lab.step(action())
        assert (seen(lab)[0], seen(lab)[1][0] == 150) == ([number], is_at_spawn)


def test_a_map_is_read_as_the_original_reads_it():
    """It has no outer wall, a short row, an empty line, and marks that are only floor."""
    layers = {"overrideEntityLayer": "\n # \n\n*P*K\n*\n", "overrideVariationsLayer": "AB?\n"}
    lab = started(LAYOUT, "DEBUG.MAZE.VARIATION", POSITION, ANGLES, **layers)
    assert seen(lab)[:2] == [" # *\n*P*K\n****\n", "AB..\n....\n....\n"]
    assert seen(lab)[2].tolist() == [150, 150, 25.125]
    face(lab, 90)
    lab.step(action(forward=1), 60)
    assert seen(lab)[2][1] == pytest.approx(300 - 16.13, abs=0.1)
    plain = started("RGB", overrideEntityLayer=HALL)
    themed = started(
        "RGB", overrideEntityLayer=HALL, overrideVariationsLayer=("A" * 13 + "\n") * 13
    )
    assert not np.array_equal(seen(plain), seen(themed))


def test_maze_parameters():
    sizes = {"mazeWidth": 31, "mazeHeight": 21, "roomMinSize": 5, "roomMaxSize": 5, "roomCount": 3}
    more = {"spawnCount": 2, "objectCount": 1, "hasDoors": True, "maxVariations": 3}
    lab = started(LAYOUT, "DEBUG.MAZE.VARIATION", **sizes, **more)
    layout, variations = seen(lab)
    assert [len(row) for row in layout.split("\n")] == [31] * 21 + [0]
    assert (layout.count("P"), layout.count("G")) == (6, 3) and {"H", "I"} & set(layout)
    assert [variations.count(letter) for letter in "ABC"] == [25] * 3
    assert all(variations[k] != "." for k, mark in enumerate(layout) if mark in "PG")
    lab.reset(seed=2)
    assert seen(lab)[0] != layout and seen(lab)[1] != variations
    walls = [seen(started(LAYOUT, extraConnectionProbability=p)).count("*") for p in (0, 1)]
    assert walls[0] > walls[1]
    assert seen(started(LAYOUT, level="rooms_keys_doors_puzzle")) == ""


def test_min_goal_distance():
    rows = ["*********", "*GPPPPPP*", "*********"]
    lab = started(POSITION, overrideEntityLayer="\n".join(rows), minGoalDistance=5)
    found = set()
    for seed in range(20):
        lab.reset(seed=seed)
        found.add(distances(rows, (1, 1))[int(seen(lab)[0] // 100), 1])
    assert found == {5, 6}


@pytest.mark.parametrize(
    ("level", "config", "rewards"),
    [
        ("locations_small", {"rewardDensity": 0.75}, [1, 1, 1]),
        (
            "rewards_few",
            {"pickupDensity": 1, "goodCategoryReward": 5, "categoryCount": 1},
            [5, 5, 5, 5],
        ),
        ("rewards_few", {"pickupDensity": 1, "badCategoryReward": -7}, {2, -7}),
    ],
)
def test_object_parameters(level, config, rewards):
    config = config | {"overrideEntityLayer": "PAAAA"}
    lab = started(ANGLES, "MAP_FRAME_NUMBER", level=f"explore_object_{level}", **config)
    face(lab, 0)
    paid = []
    while seen(lab)[1] == [lab.num_steps()] and lab.is_running():
        paid += filter(None, [lab.step(action(forward=1))])
    assert type(rewards)(paid) == rewards


def test_properties_take_effect_at_the_next_reset():
    lab = started(LAYOUT, episodeLengthSeconds=2)
    assert lab.properties() == {"params": mazelab.lab.LISTABLE}
    assert lab.properties("params")["params.mazeWidth"] == mazelab.lab.READ_WRITABLE
    keys = "episodeLengthSeconds", "mazeWidth", "hasDoors"
    assert [lab.read_property(f"params.{key}") for key in keys] == ["2", "11", "false"]
    before = seen(lab)
    lab.write_property("params.overrideEntityLayer", "***\n*P*\n***\n")
    with pytest.raises(RuntimeError, match="episodeLengthSeconds must be a number"):
        lab.write_property("params.episodeLengthSeconds", "long")
    with pytest.raises(KeyError, match="console"):
        lab.read_property("console")
    assert seen(lab) == before
    lab.reset()
    assert seen(lab) == lab.read_property("params.overrideEntityLayer") == "***\n*P*\n***\n"


@pytest.mark.parametrize(
    ("level", "config", "message"),
    [
        ("contributed/dmlab30/natlab_fixed_large_map", {}, "Level not found: 'natlab_fixed"),
        ("SparseDoors", {}, "Level not found"),
        ("", {}, "Level not found"),
        (SMALL, {"levelDirectory": "mine"}, f"Level not found: 'mine/{SMALL}'"),
        (SMALL, {"mazeHieght": "9"}, "'mazeHieght'. Did you mean 'mazeHeight'"),
        (SMALL, {"mazeHeight": "10"}, "mazeHeight must be odd"),
        (SMALL, {"roomMinSize": "7"}, "roomMaxSize must be at least roomMinSize"),
        (SMALL, {"hasDoors": "maybe"}, "hasDoors must be true or false"),
        (SMALL, {"episodeLengthSeconds": "nan"}, "episodeLengthSeconds must be a number"),
        (SMALL, {"width": "4"}, "width must be a whole number from 8"),
        (SMALL, {"fps": "45"}, "fps '45'"),
        (SMALL, {"mixerSeed": str(2**32)}, "mixerSeed"),
        (SMALL, {"botCount": "2"}, "botCount only as '0'"),
        (SMALL, {"useSkybox": "false"}, "useSkybox"),
        (SMALL, {"record": "demo"}, "'record'"),
        (SMALL, {"rewardDensity": "1"}, "'rewardDensity'"),
        (SMALL, {"overrideEntityLayer": "***\n* *\n***"}, "no spawn"),
        (SMALL, {"overrideVariationsLayer": "A"}, "needs overrideEntityLayer"),
        ("explore_object_rewards_few", {"categoryCount": "0"}, "categoryCount"),
        ("explore_object_rewards_few", {"minGoalDistance": "3"}, "'minGoalDistance'"),
        ("rooms_collect_good_objects_train", {"mazeWidth": "9"}, "'mazeWidth'"),
    ],
)
def test_what_is_lacking_is_refused_by_name(level, config, message):
    with pytest.raises(RuntimeError, match=message):
        Lab(level, [], config)


def test_other_mistakes():
    with pytest.raises(ValueError, match=r"Unknown observation 'TEAM\.SCORE'"):
        Lab(SMALL, ["RGB", "TEAM.SCORE"])
    with pytest.raises(TypeError, match="list of names"):
        Lab(SMALL, "RGB")
    with pytest.raises(RuntimeError, match="'sdl'"):
        Lab(SMALL, [], renderer="sdl")
    lab = started(POSITION)
    before = seen(lab)
    for arguments, message in [
        ((action(forward=1, jump=2),), "2 for jump"),
        ((action(forward=2),), "2 for forward"),
        ((action()[:6],), "7 numbers"),
        ((action()[None],), "7 numbers"),
        (([np.nan] + [0] * 6,), "nan for look right"),
        ((action(), -1), "num_steps"),
        ((action(), 1.5), "num_steps"),
    ]:
        with pytest.raises(ValueError, match=message):
            lab.step(*arguments)
    with pytest.raises(ValueError, match="seed"):
        lab.reset(seed=1.5)
    assert lab.is_running() and lab.num_steps() == 0 and np.array_equal(seen(lab), before)


def test_harmless_departures_from_the_originals_types_are_taken():
    strict = started("RGB", width=42)
    strict.step(action(right=20, forward=1), 4)
    for given in ([20, 0, 0, 1, 0, 0, 0], np.int64(action(20, forward=1))):
        lab = Lab(SMALL, ("RGB",), {"width": 42, "height": 24})
        lab.reset(seed=1)
        lab.step(given, np.int64(4))
        assert_same(seen(lab), seen(strict))


def test_threads_take_turns():
    shared, alone = started("RGB"), started("RGB")

    def play(lab, steps):
        for _ in range(steps):
            lab.step(action(right=3, forward=1))
            lab.observations()

    threads = [threading.Thread(target=play, args=(shared, 500)) for _ in range(4)]
    for thread in threads:
        thread.start()
    play(alone, 2000)
    for thread in threads:
        thread.join()
    assert shared.num_steps() == 2000 and np.array_equal(seen(shared), seen(alone))
