import concurrent.futures
import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import types
import warnings

import numpy as np
import pytest

from helpers import assert_same, make, make_vec, play, python, require, unavailable
from mazelab import RendererError
from mazelab.bench import agreement
from mazelab.render import choice
from mazelab.render.config import RenderConfig
from mazelab.render.egl import devices, probe
from mazelab.render.egl.devices import Device, egl_devices, visible_gpus
from render.stage import draw

SOFTWARE = Device(3, "llvmpipe (LLVM 15)", None, "GPU-0")
GPUS = (Device(0, "A", 2, "GPU-aa"), Device(1, "B", 0, "GPU-bb"), Device(2, "C", 1, "GPU-cc"))


def test_two_envs_never_see_each_others_pixels(egl):
    alone = [[result[0] for result in play(make(renderer=egl), 20, seed)] for seed in (1, 2)]
    a, b, closed = (make(renderer=egl) for _ in range(3))
    for env, seed in ((a, 1), (b, 2), (closed, 3)):
        env.reset(seed=seed)
        env.action_space.seed(seed)
    for step in range(1, 21):
        if step == 10:
            closed.close()
        for env, frames in zip((a, b), alone, strict=True):
            assert_same(env.step(env.action_space.sample())[0], frames[step])


def test_envs_draw_from_several_threads(egl):
    expected = [play(make(renderer=egl), 30, seed) for seed in range(3)]
    envs = [make(renderer=egl) for _ in range(3)]
    for env in envs:
        env.reset()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert_same(list(pool.map(play, envs, [30] * 3, range(3))), expected)


def test_a_step_makes_the_same_calls_for_64_envs_as_for_4096(egl):
    def calls(count):
        made = []

        def record(frame, event, function):
            if event == "c_call" and "moderngl" in frame.f_globals["__name__"]:
                made.append(function.__name__)

        with make_vec(count=count, renderer=egl, width=16, height=16, num_levels=8) as envs:
            envs.reset(seed=0)
            context = envs._backend.batches[0].stepper.renderer._context
            for profile in (record, None):
                context.start(functools.partial(sys.setprofile, profile))
                context.wait()
                envs.step(np.arange(count) % 9)
        return [name for name in made if name != "write"]  # An array takes one or two.

    few, many = calls(64), calls(4096)
    assert few == many
    assert few.count("run") == 3  # columns, then tiles with panels and without


@pytest.mark.parametrize("size", [(16, 12), (15, 9)])
def test_a_batch_drawn_in_chunks_agrees_with_the_cpu(egl, size, monkeypatch):
    monkeypatch.setattr("mazelab.render.egl.pipeline._CHUNK_FRAMES", 3)
    with make_vec("Dense1", 8) as envs:
        envs.reset(seed=0)
        simulation = envs._backend.batches[0].simulation
    simulation.world.agents["pitch"][[1, 5]] = -0.4
    order = [6, 0, 1, 2, 7, 5, 3]
    ours, theirs = (draw(simulation, name, RenderConfig(*size), order) for name in (egl, "cpu"))
    assert np.abs(ours["rgb"] - theirs["rgb"].astype(int)).mean(axis=(1, 2, 3)).max() < 2
    assert (ours["segmentation"] == theirs["segmentation"]).mean() > 0.99
    assert np.isclose(ours["depth"], theirs["depth"], rtol=1e-3).mean() > 0.98


def test_the_users_own_context_stays_current(egl):
    theirs = probe.open_context(egl_devices()[0].index)
    buffer = theirs.buffer(b"mine")
    env = make(renderer=egl, width=16, height=16)
    play(env, 2)
    assert buffer.read() == b"mine"
    env.close()
    assert buffer.read() == b"mine"
    theirs.release()


def test_moderngls_default_context_stays_the_users(egl, monkeypatch):
    import moderngl

    monkeypatch.setattr(moderngl._store, "default_context", theirs := object())
    monkeypatch.setattr("mazelab.render.egl.context._spares", {})
    with make(renderer=egl, width=16, height=16) as env:
        env.reset()
        assert moderngl.get_context() is theirs


def test_a_barrier_parts_each_chunks_copy_from_the_next_ones_drawing(egl, monkeypatch):
    """Software Mesa runs commands in order, so only their sequence can show this."""
    monkeypatch.setattr("mazelab.render.egl.pipeline._CHUNK_FRAMES", 2)
    names, made = ("run", "memory_barrier", "copy_buffer"), []

    def record(frame, event, function):
        if event == "c_call" and "moderngl" in frame.f_globals["__name__"]:
            made.append(function.__name__)

    with make_vec(count=4, renderer=egl, width=16, height=16) as envs:
        envs.reset(seed=0)
        batch = envs._backend.batches[0]
        batch.simulation.world.agents["pitch"] = 0.3
        for profile in (record, None):
            batch.stepper.renderer._context.start(functools.partial(sys.setprofile, profile))
            batch.stepper.renderer._context.wait()
            envs.step(np.zeros(4, int))
    order = [name for name, _ in itertools.groupby(name for name in made if name in names)]
    assert order == ["memory_barrier", "run", "memory_barrier", "copy_buffer"] * 2


def test_threads_list_the_same_frames_as_one_does(egl):
    def frames(threads):
        options = {"width": 16, "height": 12, "num_levels": 8, "action_set": "popart"}
        with make_vec("Dense1", 600, renderer=egl, num_threads=threads, **options) as envs:
            envs.reset(seed=0)
            return [envs.step((np.arange(600) + step) % 15)[0] for step in range(4)]

    assert_same(frames(2), frames(1))


@pytest.mark.slow
def test_drawing_goes_on_beside_a_window(egl):
    require("pygame")
    if not shutil.which("xvfb-run"):
        unavailable("Xvfb is not installed")
    script = (
        "import gymnasium, mazelab;"
        "env = gymnasium.make('MazeLab-Sparse-v0', renderer='egl', render_mode='human');"
        "env.reset(seed=0); print([env.step(4)[0].any() for _ in range(2)].count(True))"
    )
    command = ["xvfb-run", "-a", sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.stdout.split()[-1:] == ["2"], result.stderr


def test_a_level_larger_than_any_before_is_drawn(egl):
    wide = "P" + "." * 200 + "G\n"
    frames = []
    for name in ("cpu", egl):
        with make_vec(renderer=name) as envs:
            envs.reset(seed=0)
            frames.append(
                envs.reset(seed=0, options={"map": [None, wide, None, None]})[0].astype(int)
            )
    assert np.abs(frames[0] - frames[1]).mean() < 0.5


FORKED = """
import gymnasium as gym, mazelab, sys
make = lambda: gym.make("MazeLab-Sparse-v0", renderer="egl", cache_dir=False)
if sys.argv[1] == "drawn":
    make().reset()
envs = gym.vector.AsyncVectorEnv([make, make], context="fork")
print(envs.reset(seed=0)[0].shape)
envs.close()
"""


@pytest.mark.slow
def test_a_fork_works_before_drawing_and_fails_clearly_after(egl):
    assert "(2, 84, 84, 3)" in python("-c", FORKED, "fresh").stdout
    result = python("-c", FORKED, "drawn", check=False)
    assert result.returncode and "forked from one that had drawn with EGL" in result.stderr


def test_without_a_driver_the_error_says_what_to_install():
    script = "import gymnasium, mazelab; gymnasium.make('MazeLab-Sparse-v0', renderer='egl')"
    no_drivers = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent.json"}
    result = python("-c", script, check=False, env=no_drivers)
    assert "RendererError: EGL is not available" in result.stderr and "libegl1" in result.stderr
    assert "needs the loaders and also NVIDIA_DRIVER_CAPABILITIES" in result.stderr


@pytest.mark.parametrize(
    ("setting", "names"),
    [(None, "BCA"), ("2,0", "AB"), ("GPU-c, 0", "CB"), ("1,7,0", "C"), ("", ""), ("-1", "")],
)
def test_cuda_numbers_honour_cuda_visible_devices(setting, names, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert "".join(gpu.renderer for gpu in visible_gpus((*GPUS, SOFTWARE))) == names


@pytest.mark.parametrize(
    ("has_cuda", "setting", "expected"),
    [(True, "2", [0, 3]), (True, "", [3]), (True, None, [0, 1, 2, 3]), (False, "2", [2, 3])],
)
def test_the_probe_never_opens_a_hidden_gpu(has_cuda, setting, expected, monkeypatch):
    listed = [gpu if has_cuda else gpu._replace(cuda=None) for gpu in GPUS] + [SOFTWARE]
    opened = []

    def open_context(index):
        opened.append(index)
        return types.SimpleNamespace(info={"GL_RENDERER": listed[index].renderer}, release=list)

    monkeypatch.setattr(probe, "list_devices", lambda: listed)
    monkeypatch.setattr(probe, "open_context", open_context)
    usable = probe.probe_devices(setting)
    assert sorted(opened) == [device.index for device in usable] == expected
    assert sorted(probe.allowed_gpus(usable, setting)) == usable[:-1]


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(choice, "_has_gpu_nodes", lambda: True)
    monkeypatch.setattr(choice, "find_disagreement", lambda index: "")
    return lambda *devices: monkeypatch.setattr(choice, "egl_devices", lambda: devices)


def test_auto_takes_only_a_real_gpu_and_only_for_a_large_batch(machine):
    machine(SOFTWARE)
    assert choice.choose("auto", (), 10**8, cores=2).name == "cpu"
    machine(*GPUS, SOFTWARE)
    assert choice.choose("auto", (), 10**8, cores=2).devices == (GPUS[1],)
    assert choice.choose("auto", (), 84 * 84, cores=2).name == "cpu"
    assert choice.choose("auto", (), 10**8, cores=64).name == "cpu"


def test_auto_passes_over_a_gpu_whose_frames_are_wrong(machine, monkeypatch):
    machine(*GPUS)
    monkeypatch.setattr(choice, "find_disagreement", {GPUS[1].index: "its frames differ"}.get)
    chosen = choice.choose("auto", (), 10**8, cores=2)
    assert chosen.name == "cpu" and "its frames differ" in chosen.reason


def test_the_check_of_a_gpu_notices_wrong_pixels(egl, monkeypatch):
    from mazelab.render.egl.pipeline import Pipeline

    def read_others(self, frames, read=Pipeline.read):
        read(self, frames)
        frames["rgb"][:2] = frames["rgb"][2:4]

    monkeypatch.setattr(Pipeline, "read", read_others)
    assert "level frames differ" in agreement.check(egl_devices()[0].index)


@pytest.mark.slow
def test_the_check_of_a_gpu_passes_a_sound_device_and_reports_a_failure(egl):
    assert devices.find_disagreement(egl_devices()[0].index) == ""
    assert "Cannot open EGL device 63" in devices.find_disagreement(63)


def test_a_gpu_that_cannot_be_opened_keeps_its_number_and_its_error(machine, monkeypatch):
    def open_context(index):
        if index == GPUS[1].index:
            raise RuntimeError("out of memory")
        return types.SimpleNamespace(info={"GL_RENDERER": GPUS[index].renderer}, release=list)

    monkeypatch.setattr(probe, "list_devices", lambda: GPUS)
    monkeypatch.setattr(probe, "open_context", open_context)
    machine(*probe.probe_devices(None))
    assert choice.choose("egl", (1,), 1, cores=1).devices == (GPUS[2],)
    assert "out of memory" in choice.choose("auto", (), 10**8, cores=2).reason
    with pytest.raises(RendererError, match="cannot open GPU 0: out of memory"):
        choice.choose("egl", (0,), 1, cores=1)

    alone = types.SimpleNamespace(returncode=0, stdout=json.dumps(probe.probe_devices("0")))
    monkeypatch.setattr(devices, "_run_python", lambda *_, **__: alone)
    with pytest.raises(RendererError, match=r"device 1 cannot be opened \(out of memory"):
        devices._probed.__wrapped__("0")


def test_drawing_in_software_gives_a_warning(machine):
    machine(SOFTWARE)
    with pytest.warns(RuntimeWarning, match="software .llvmpipe.*slower"):
        choice.choose("egl", (), 1, cores=1)
    machine(*GPUS, SOFTWARE)
    with warnings.catch_warnings(action="error"):
        assert choice.choose("egl", (), 1, cores=1).devices == (GPUS[1],)


def test_workers_take_the_named_gpus_in_turn(machine, egl):
    machine(*GPUS)
    chosen = choice.choose("auto", (2, 1), 1, cores=1)
    renderers = [choice.make_renderer(chosen, slot, RenderConfig(8, 8)) for slot in range(3)]
    assert [renderer._device for renderer in renderers] == [0, 2, 0]
    with pytest.raises(RendererError, match=r"no GPU 3 .* 0 \(B\), 1 \(C\), 2 \(A\)"):
        choice.choose("egl", (3,), 1, cores=1)
