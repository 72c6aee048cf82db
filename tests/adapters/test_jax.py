"""JAX runs in a process of its own, since its threads make later forks unsafe."""

from pathlib import Path

import pytest

from helpers import ROOT, python, require


@pytest.mark.slow
def test_the_jax_adapter():
    require("jax")
    program = Path(__file__).with_name("jax_checks.py")
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", program, cwd=ROOT)
