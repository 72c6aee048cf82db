import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, assert_same, make, make_vec, play
from mazelab import UsageError

T_MAZE = ROOT / "levels" / "maps" / "t_maze.toml"


def from_text(folder, text, encoding="utf-8"):
    (folder / "task.toml").write_bytes(text.encode(encoding, errors="replace"))
    return make("Custom", task=folder / "task.toml", width=16, height=16)


def test_a_task_file_sets_map_rules_and_actions():
    env = make("Custom", task=T_MAZE)
    env.reset(seed=0)
    steps = []
    while not (steps and steps[-1][1]):
        steps.append(env.step(env.shortest_path_action())[1:3])
    assert (sum(reward for reward, _ in steps), env.action_space.n, env.max_episode_steps) == (
        1,
        3,
        300,
    )


def test_a_copy_of_a_built_in_task_file_plays_the_same():
    assert_same(
        play(make("Custom", task=ROOT / "levels" / "SparseDoors-v0.toml"), 20), play(make(), 20)
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_file_from_windows_finds_the_map_beside_it(tmp_path, encoding):
    (tmp_path / "é.txt").write_text("P.G")
    env = from_text(tmp_path, '[level]\r\nmap = "é.txt"\r\n', encoding)
    env.reset()
    assert env.layout() == "*****\n*P G*\n*****\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[rules]\nsecs = 3", "rules: Unknown key 'secs'. Did you mean 'seconds'"),
        ("[levle]", "key 'levle'"),
        ("[level]\nwidth = 16", "level.width must be odd"),
        ("[level]\nwidth = 257", "level.width .* 255"),
        ("[level]\nmax_room_size = 17", "max_room_size"),
        ("[level]\nkind = 'cave'", "'cave'.*maze, .*map"),
        ("[level]\nmap = 3", "level.map"),
        ("[level]\nmap = '''\nP?\n'''", "row 1, column 2"),
        ("[rules]\ngoal_reward = 'ten'", "rules.goal_reward must be a number"),
        ("[rules]\ngoal_reward = nan", "rules.goal_reward"),
        ("rules = 3", r"\[rules\]"),
        ("format = 4", "upgrade"),
        ("[rules", "line 1|end of document"),
        ("", "needs a"),
        ("#" * 2**20 + "\n", "1 MB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_task_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=f"task.toml.*({message})"):
        from_text(tmp_path, text)


@given(
    st.sampled_from(
        [T_MAZE, *sorted((ROOT / "levels").glob("*Small*.toml")), ROOT / "levels/Dense1-v0.toml"]
    ),
    st.lists(
        st.tuples(st.floats(0, 0.999), st.text('0135.-"[=\n#ex', max_size=2)),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_task_file_plays_or_is_refused(tmp_path, path, edits):
    text = path.read_text()
    for share, typed in edits:
        at = int(share * len(text))
        text = text[:at] + typed + text[at + 1 :]
    try:
        env = from_text(tmp_path, text)
    except UsageError as error:
        assert "task.toml" in str(error)
        return
    assert all(result[0] in env.observation_space for result in play(env, 10))


def test_a_map_given_at_reset_lasts_one_episode():
    env = make("Custom", map="P.G\n")
    env.reset(options={"map": "PG\n"})
    assert env.layout() == "****\n*PG*\n****\n"
    env.reset()
    assert env.layout() == "*****\n*P G*\n*****\n"


def test_a_generator_is_cached_under_its_name_and_version(tmp_path):
    def seeds_asked(**options):
        asked = []
        env = make(
            "Custom",
            generator=lambda seed: asked.append(seed) or ["P.G"],
            cache_dir=tmp_path,
            **options,
        )
        env.reset(options={"level": 4})
        return asked

    named = {"generator_name": "line", "generator_version": 1}
    assert [seeds_asked(**named), seeds_asked(**named)] == [[4], []]
    assert seeds_asked(**named | {"generator_version": 2}) == [4]
    assert seeds_asked(**named, split="valid") == [2**30 + 4]
    assert [seeds_asked(), seeds_asked()] == [[4], [4]]


def test_levels_of_different_sizes_share_a_batch():
    options = {
        "generator": lambda seed: ("P" + "." * (seed % 40) + "AG\n") * (1 + seed % 9),
        "max_episode_steps": 3,
    }
    with make_vec("Custom", 1, **options) as one, make_vec("Custom", 5, **options) as five:
        one.reset(seed=2), five.reset(seed=0)
        for _ in range(20):
            assert_same(one.step([6])[0][0], five.step([6] * 5)[0][2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": "PG\n", "generator": str}, "not both"),
        ({"generator": 3}, "function of a seed"),
        ({"generator": "nowhere:f"}, "Cannot load the generator"),
        ({"generator": str, "generator_name": "a"}, "together"),
        ({"generator": lambda seed: "G\n"}, r"seed \d+: The map has no spawn"),
    ],
)
def test_a_bad_generator_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        make("Custom", **options).reset()


def test_a_library_that_cannot_take_a_test_seed_is_explained():
    options = {"generator": lambda seed: seed.to_bytes(4, signed=True) and "PG\n"}
    make("Custom", split="valid", **options).reset()
    with pytest.raises(UsageError, match=r"seeds from 2\*\*31"):
        make("Custom", split="test", **options).reset()


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("form", [list, tuple, lambda rows: np.array([list(row) for row in rows])])
def test_one_list_of_rows_in_a_vector_reset_is_one_map(count, form):
    rows = ["*****", "*P G*", "*****"]
    with make_vec("Custom", count) as envs:
        envs.reset(options={"map": form(rows)})
        assert envs.call("layout") == ("\n".join(rows) + "\n",) * count
        envs.reset(options={"map": [form(rows), "PG\n", None][:count]})
        assert [text.index("\n") for text in envs.call("layout")[:2]] == [5, 4]


@pytest.mark.parametrize(
    ("rows", "offset"), [(["***", "*P*", "***"], (0, 0)), (["P*", "**"], (1, 0)), (["P"], (1, 1))]
)
def test_the_offset_of_an_added_wall_is_told(rows, offset):
    env, other = make("Custom", map=rows), make("Custom", map=rows)
    own = make()
    env.reset(), own.reset(options={"map": rows}), other.set_state(env.get_state())
    assert env.map_offset() == own.map_offset() == other.map_offset() == offset
    assert copy.deepcopy(own).map_offset() == offset
    own.reset()
    assert own.map_offset() == (0, 0)
