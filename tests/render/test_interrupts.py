"""A stepper and its renderer survive Ctrl-C at any moment."""

import itertools
import sys
import threading
import time

import numpy as np
import pytest

from helpers import make_vec, wait_until
from mazelab.env.stepper import Stepper
from mazelab.render.choice import choose, make_renderer
from mazelab.render.config import RenderConfig
from mazelab.support.threads import ThreadPool

MODULES = "mazelab.render", "mazelab.env.stepper", "mazelab.support.threads"


def interrupted_at(bytecode, call):
    """Raise KeyboardInterrupt at this bytecode of MODULES. Returns whether it came."""
    counter = itertools.count()

    def trace(frame, event, _):
        if not frame.f_globals.get("__name__", "").startswith(MODULES):
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == bytecode:
            raise KeyboardInterrupt
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this before `settrace`.
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def test_an_interrupt_at_any_bytecode_leaves_the_renderer_usable(renderer):
    name = renderer
    count, side = (48, 84) if name == "cpu" else (2, 16)
    with make_vec(count=count, width=side, height=side, renderer=name, num_levels=4) as envs:
        expected = envs.reset(seed=0)[0]
        simulation = envs._backend.batches[0].simulation
    renderer = make_renderer(choose(name, (), 0, 1), 0, RenderConfig(side, side))
    stepper = Stepper(simulation, renderer, threads=3)

    def draw(rgb):
        stepper.start(np.arange(count), {"rgb": rgb})
        stepper.finish()
        return rgb

    dropped = np.zeros_like(expected)
    draw(dropped), draw(dropped)  # The second binds the passes that the first has chosen.
    for bytecode in itertools.count():
        if not interrupted_at(bytecode, lambda: draw(dropped)):
            break
        interrupted_at(bytecode % 40, stepper.cancel)
        stepper.cancel()
        dropped[:] = 0
        assert np.array_equal(draw(np.zeros_like(expected)), expected), bytecode
        assert not dropped.any(), bytecode
    assert bytecode > 40
    stepper.close()


def test_an_interrupt_while_threads_start_leaves_none_behind():
    before = set(threading.enumerate())
    for bytecode in itertools.count():
        helpers, done = ThreadPool(2), []
        came = interrupted_at(bytecode, lambda: helpers.start(id, 2))  # noqa: B023
        helpers.start(done.append, 1)
        helpers.wait()
        helpers.close()
        assert done == [1]
        if not came:
            break
    wait_until(lambda: set(threading.enumerate()) <= before, 20)


def test_abandoning_waits_for_work_that_has_begun():
    helpers, events = ThreadPool(1), []
    helpers.start(lambda _: (events.append("began"), time.sleep(0.1), events.append("ended")), 1)
    wait_until(lambda: events)
    helpers.cancel()
    assert events == ["began", "ended"]


def test_a_helpers_error_reaches_the_caller():
    helpers = ThreadPool(1)
    helpers.start(lambda thread: 1 / (thread - 1), 1)
    with pytest.raises(ZeroDivisionError):
        helpers.wait()
