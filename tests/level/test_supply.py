import shlex
import time

from helpers import DATA, make, make_vec, wait_until
from mazelab.cli.main import main
from mazelab.level.generators.maze import Maze
from mazelab.level.source import LevelSource, UserGenerator
from mazelab.level.store.supply import BackgroundSupply, LevelSupply


def test_expected_levels_are_fetched_with_the_first_that_is_needed(tmp_path):
    tickets = [(0, level) for level in range(10)]
    first, supply = LevelSupply(tmp_path), LevelSupply(tmp_path)
    for each in (first, supply):
        each.add_source(0, LevelSource(Maze(), "train"))
    first.take(tickets)
    supply.expect(range(10), tickets)
    supply.take(tickets[:1])
    main(["cache", "clear", f"--cache-dir={tmp_path}"])
    supply.take(tickets[1:])
    assert (supply.stats["hits"], supply.stats["misses"]) == (10, 0)


def test_a_background_supply_compiles_before_it_is_asked():
    made, watched = [], []
    design = UserGenerator(lambda seed: made.append(seed) or "PG\n")
    supply = BackgroundSupply(None, watched.append)
    supply.add_source(0, LevelSource(design, "train"))
    supply.expect([0, 1], [(0, 5), (0, 6)])
    wait_until(lambda: 6 in watched)
    supply.take([(0, 6), (0, 5)])
    supply.close()
    assert made == [5, 6]


def slow_corridor(seed):
    time.sleep(0.25)
    return "P" + "." * (seed % 5) + "G\n"


def test_long_waits_are_reported_once_with_a_command_that_ends_them(tmp_path, caplog):
    named = {"generator_name": "slow one", "generator_version": 1}
    options = {"generator": f"{__file__}:slow_corridor", "cache_dir": tmp_path / "a b", **named}
    env = make("Custom", num_levels=6, **options)
    for level in range(6):
        env.reset(options={"level": level})
    (message,) = caplog.messages
    program, *arguments = shlex.split(message.partition("with: ")[2])
    assert program == "pregenerate-levels"

    main(["cache", "clear", f"--cache-dir={options['cache_dir']}"])
    assert main(["pregenerate", *arguments]) == 0
    env = make("Custom", num_levels=6, **options)
    for seed in range(20):
        env.reset(seed=seed)
    assert env.level_stats()["misses"] == 0


def test_a_long_first_reset_is_not_reported(caplog):
    with make_vec("Custom", 5, generator=slow_corridor) as envs:
        envs.reset(options={"level": range(5)})
        envs.step([0] * 5)
    assert not caplog.messages


def test_the_advice_names_a_folder_where_the_default_cache_is_a_pack(monkeypatch, caplog):
    monkeypatch.setenv("MAZELAB_CACHE_DIR", str(DATA / "v1" / "levels.pack"))
    named = {"generator_name": "slow", "generator_version": 1}
    env = make("Custom", num_levels=6, generator=f"{__file__}:slow_corridor", **named)
    for level in range(6):
        env.reset(options={"level": level})
    assert "cache_dir='level_cache'" in caplog.text and "--cache-dir level_cache" in caplog.text
