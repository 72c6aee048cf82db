"""The native batch inside `jax.jit` and `lax.scan`, by callbacks to the host."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import create_empty_array
from jax.experimental import io_callback

from mazelab.adapters.making import make_batch
from mazelab.env.base import Observed
from mazelab.env.observations import Info, vector_info
from mazelab.env.schedule import check_seed
from mazelab.errors import UsageError
from mazelab.sim.state import OUTCOME

Stepped = tuple[Any, jax.Array, jax.Array, jax.Array, Info]


class MazeJaxEnv:
    """Gymnasium's vector `reset` and `step`, as JAX operations that run in program order.

    The state stays on the host, in `envs`. So they can be neither vmapped nor differentiated.
    """

    def __init__(self, id: str, num_envs: int, **options: Any) -> None:
        self.envs = envs = make_batch(id, num_envs, options)
        self.num_envs = num_envs
        self.single_observation_space = envs.single_observation_space
        self.single_action_space = envs.single_action_space
        self._has_finals = envs.autoreset_mode is AutoresetMode.SAME_STEP

        # Only the shapes and types of these are used.
        observation = create_empty_array(self.single_observation_space, num_envs, np.empty)
        info = vector_info(np.zeros(num_envs, OUTCOME))
        flags = np.zeros(num_envs, bool)
        self._reset_types = _types_of((observation, _numbers_in(info)))
        stepped = observation, np.zeros(num_envs), flags, flags, self._info(observation, info)
        step = functools.partial(io_callback, self._step_on_host, _types_of(stepped), ordered=True)
        self._step = jax.jit(step)

    def reset(self, seed: Any = None, options: Mapping[str, Any] | None = None) -> Observed:
        """`seed` is a number or a PRNG key, or one of either for each env.

        `options` may hold arrays, such as of levels.
        """
        # A seed that is not JAX's stays on the host, since it may not fit in 32 bits.
        fixed, seed = (
            (None, self._as_numbers(seed)) if isinstance(seed, jax.Array) else (seed, None)
        )
        if not np.iterable(fixed):
            check_seed(fixed)
        given = dict(options or {})
        traced = {key: given.pop(key) for key in list(given) if isinstance(given[key], jax.Array)}

        def on_host(seed: Any, traced: dict[str, Any]) -> Observed:
            values = given | {key: np.asarray(value).tolist() for key, value in traced.items()}
            first = fixed if seed is None else np.asarray(seed).tolist()
            observation, info = self.envs.reset(seed=first, options=values)
            return _narrow((observation, _numbers_in(info)))

        return io_callback(on_host, self._reset_types, seed, traced, ordered=True)

    def step(self, actions: Any) -> Stepped:
        actions, space = jnp.asarray(actions), self.envs.action_space
        if actions.shape != space.shape:
            raise UsageError(f"Actions must have shape {space.shape}, not {actions.shape}.")
        return self._step(actions)

    def close(self) -> None:
        try:
            jax.effects_barrier()  # JAX may not have made every call yet.
        finally:
            self.envs.close()

    def _as_numbers(self, seed: jax.Array) -> jax.Array:
        if seed.dtype == jnp.uint32 and seed.shape[-1:] == (2,):  # from jax.random.PRNGKey
            seed = jax.random.wrap_key_data(seed)
        if seed.shape not in ((), (self.num_envs,)):
            raise UsageError(
                f"seed must be one number or PRNG key, or {self.num_envs} of them, "
                f"not an array of shape {seed.shape}."
            )
        if not jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
            return seed
        draw = functools.partial(jax.random.bits, dtype=jnp.uint32)
        return jax.vmap(draw)(seed) if seed.ndim else draw(seed)

    def _step_on_host(self, actions: jax.Array) -> Stepped:
        observation, *outcome, info = self.envs.step(np.asarray(actions))
        return _narrow((observation, *outcome, self._info(observation, info)))

    def _info(self, observation: Any, info: Info) -> Info:
        """Shapes are fixed, so an env that has not ended has its current values as final ones."""
        numbers = _numbers_in(info)
        if not self._has_finals:
            return numbers
        final, final_info = observation, numbers
        if "final_obs" in info:
            final, final_info = jax.tree.map(np.copy, (final, final_info))
            ended = info["_final_obs"]
            for key, column in final_info.items():
                column[ended] = info["final_info"][key][ended]
            rows = jax.tree.map(lambda *each: np.stack(each), *info["final_obs"][ended])
            jax.tree.map(lambda whole, part: whole.__setitem__(ended, part), final, rows)
        return numbers | {"final_obs": final, "final_info": final_info}


def _numbers_in(info: Info) -> Info:
    return {
        key: value
        for key, value in info.items()
        if isinstance(value, np.ndarray) and value.dtype != object and not key.startswith("_")
    }


def _narrow(tree: Any) -> Any:
    """With 32 bits for each number, as JAX has by default."""
    narrow = {"float64": np.float32, "int64": np.int32}
    return jax.tree.map(lambda a: a.astype(narrow.get(a.dtype.name, a.dtype), copy=False), tree)


def _types_of(tree: Any) -> Any:
    return jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), _narrow(tree))
