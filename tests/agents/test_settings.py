"""From flags, files and presets to a run's settings."""

import re

import pytest

from mazelab.cli.main import main
from mazelab_agents.presets import configure
from mazelab_agents.runs.sweep import plan_sweep
from training import TASK, documented


@pytest.fixture
def configured(monkeypatch):
    """The settings that `mazelab train` would use with these flags."""
    found, finished = [], {"test": {"mean": 0, "error": 0, "levels": 1}}

    def note(_, ray_address, **settings):
        found.append(configure(settings))
        return finished

    monkeypatch.setattr("mazelab_agents.train", note)
    return lambda *flags: main(["train", "--workdir=w", *flags]) or found[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--recall_weight=1", "recall_weight needs"),
        ("--histogram --observations depth", "histogram needs"),
        ("--method=dqn", "'dqn'. Valid choices: ppo, ppo_plus_ec"),
        ("--method=none.py:A", "none.py"),
        ("--scenario=ant_no_reward", "'ant_no_reward'.*Valid choices"),
        ("--learning-rat=1", "Did you mean --learning_rate"),
        ("--gamma=2", "gamma must be a number from 0 to 1"),
        ("--preset=slow", "fast, standard, paper"),
        ("--recurrent=rnn", "gru, lstm"),
        ("--observations rgb smell", "'smell'"),
        ("--scenario=...toml", "cannot be a folder"),
        ("--action_set=rows.csv", "rows.csv"),
        ("--action_set=tiny", "'tiny'"),
        ("--preset=paper --num_env=5000", "GB of memory.*--r_history"),
        ("--memory_size=1e9", "GB of memory.*--memory_size"),
        ("--hidden_units=1e8", "GB of memory.*--hidden_units"),
        ("--learners=3 --num_env=64", "multiple of learners"),
        ("--method=ppo_plus_map --map_side=24", "power of 2"),
        ("--method=ppo_plus_map --map_side=512 --num_env=2048", "GB of memory.*--map_side"),
        ("--look=nowhere", "Unknown look 'nowhere'"),
        ("--action_set=continuous", "discrete action set"),
        ("--action_set=[[1,2],[3]]", "7 numbers"),
        ("--scenario Sparse Memory9x9", "share their action_set"),
        ("--scenario Sparse sparse", "different names"),
        ("--init_from=nowhere", "Cannot read nowhere"),
        ("--network=none.py:f", "none.py"),
        ("--method=ppo_plus_ec --r_networks_path=nowhere", "no R-network"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(
    tmp_path, capsys, arguments, message
):
    assert main(["train", f"--workdir={tmp_path}", "--num_timesteps=1", *arguments.split()]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_flags_override_a_file_which_overrides_the_preset(tmp_path, configured):
    text = 'preset = "paper"\nclip = 0.3\nepochs = 7\neval_interval = 2e6\n'
    (tmp_path / "s.toml").write_text(text, encoding="utf-16")
    flags = ["--epochs", "5", "--run-number=4", "--num_timesteps=3e6", "--recurrent"]
    config = configured(f"--config={tmp_path}/s.toml", *flags)
    assert (config.num_env, config.clip, config.epochs, config.seed) == (12, 0.3, 5, 4)
    assert (config.num_timesteps, config.eval_interval, config.recurrent) == (3e6, 2e6, "gru")
    assert abs(config.seed_for("train") - config.replace(seed=5).seed_for("train")) > 10**6


def test_the_paths_in_a_settings_file_count_from_it(tmp_path, configured):
    documented(tmp_path, "counts.py:FrameCounts")
    (tmp_path / "short.toml").write_text(TASK)
    (tmp_path / "rows.csv").write_text("0,0,0,1,0,0,0\n20,0,0,0,0,0,0\n")
    (tmp_path / "s.toml").write_text(
        'scenario = "short.toml+Sparse"\nmethod = "counts.py:FrameCounts"\npower = 2\n'
        'action_set = "rows.csv"\ncache_dir = "levels"\nlook = "lab"\n'
    )
    config = configured(f"--config={tmp_path}/s.toml")
    assert config.scenario == (f"{tmp_path}/short.toml", "sparse") and config.power == 2
    assert (config.cache_dir, config.look) == (f"{tmp_path}/levels", "lab")
    assert config.action_set == ((0, 0, 0, 1, 0, 0, 0), (20, 0, 0, 0, 0, 0, 0))


@pytest.mark.parametrize(
    "flags", [[], ["--method=ppo_plus_map"], ["--preset=paper", "--method=ppo"]], ids=str
)
def test_help_shows_the_defaults_that_are_used(configured, capsys, flags):
    used = configured(*flags).flat()
    with pytest.raises(SystemExit):
        main(["train", *flags, "--help"])
    entries = (" ".join(each.split()) for each in capsys.readouterr().out.split("\n  --"))
    shown = {each.split()[0]: re.findall(r"\[([^[]*)\]", each) for each in entries}
    for name, value in used.items():
        assert isinstance(value, tuple) or value == "" or str(value) in shown[name], name


@pytest.mark.parametrize(
    ("settings", "is_tied"),
    [
        ({}, True),
        ({"scenario": ["Sparse", "Dense1"], "recurrent": "lstm", "map": True, "width": 30}, True),
        ({"scenario": "short.toml"}, False),
        ({"scenario": ["Sparse", "short.toml"]}, False),
        ({"scenario": "short.toml", "mirrored": True}, True),
        ({"scenario": "NavStatic1"}, False),
        ({"noisy_tv": "image"}, False),
        ({"generator": lambda seed: "PG"}, False),
        ({"observations": ["rgb", "velocity"]}, False),
        ({"action_set": [[20, 0, 0, 1, 0, 0, 0]]}, False),
        ({"preset": "standard"}, False),
        ({"network": "conv", "mirrored": True}, False),
    ],
    ids=lambda value: re.sub("<.*>", "", str(value)),
)
def test_the_tie_is_only_for_tasks_that_are_known_to_be_symmetric(
    tmp_path, monkeypatch, settings, is_tied
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.toml").write_text(TASK)
    assert configure(settings).mirrored == is_tied


def test_a_sweep_gives_each_combination_a_folder(tmp_path):
    table = [[0, 0, 0, 1, 0, 0, 0], [9, 0, 0, 0, 0, 0, 0]]
    given = {"clip": [0.1, 0.2], "recurrent": [True, False], "action_set": table, "power": [1, 2]}
    methods = ["ppo", documented(tmp_path, "counts.py:FrameCounts")]
    runs = plan_sweep(
        tmp_path, methods, ["sparse+dense1"], 2, given | {"observations": ["rgb", "depth"]}
    )
    paths = {run.folder.path.relative_to(tmp_path).as_posix() for run in runs}
    assert len(paths) == 2 * (4 + 8) and {len(run.config.action_set) for run in runs} == {2}
    assert "clip=0.1,recurrent=True/ppo/sparse+dense1/run_number_2" in paths
    assert "clip=0.2,power=2.0,recurrent=False/FrameCounts/sparse+dense1/run_number_1" in paths
    runs = plan_sweep(tmp_path, ["ppo"], ["sparse"], 1, {"cache_dir": ["../a/b", "../a_b"]})
    assert [run.folder.path.parents[3] for run in runs] == [tmp_path, tmp_path]
    with pytest.raises(ValueError, match="Unknown setting 'power'"):
        plan_sweep(tmp_path, ["ppo"], ["sparse"], 1, given)
