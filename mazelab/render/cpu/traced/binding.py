"""Work out once what the tracers read, and bind them to it as passes."""

import functools
import math

import numpy as np

from mazelab.bound import Bound
from mazelab.render.atlas import make_rip_maps
from mazelab.render.config import RenderConfig
from mazelab.render.cpu.lanes import LANES
from mazelab.render.cpu.traced import fan, minimap, pixels, stage
from mazelab.render.cpu.traced.stage import SKY_SHADES, TEXTURE_SIZE, Scratch, View
from mazelab.render.cpu.view import aligned_zeros
from mazelab.render.looks.memory_maze import MemoryMazeLook, sky_colours
from mazelab.render.passes import bind_pass
from mazelab.render.renderer import SEGMENTATION_CLASSES
from mazelab.scene import Sprite
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import World

_FLOOR_SHARPNESS = 2.0  # The floor is seen at a slant, and this trades its blur against aliasing.


def bind_scene(config: RenderConfig, simulation: Simulation, needs: set[str]) -> list[Bound]:
    """`needs` are the kinds of frame that are wanted, as `CpuRenderer` names them."""
    world, view = simulation.world, _make_view(config, simulation.sprites)
    scratch = Scratch(
        np.zeros(1, stage.CAMERA),
        np.zeros(world.entities.shape[1] + 2, stage.SPHERE),  # with the agent's two
        aligned_zeros(len(view.fan_sky) + 2 * LANES, np.int32),
        aligned_zeros(config.height * LANES, np.int32),
    )
    has_fan = view.uniforms[0]["is_below_walls"]
    kernels = {
        fan.draw_colour: "rgb" in needs and has_fan,
        pixels.draw_colour: "rgb" in needs and ("pitch" in needs or not has_fan),
        pixels.draw_geometry: needs & {"depth", "segmentation"},
    }
    return [bind_pass(kernel, world, view, scratch) for kernel, used in kernels.items() if used]


def bind_minimap(world: World) -> Bound:
    return bind_pass(minimap.draw_minimap, world, np.zeros((2, world.levels.shape[1]), np.int32))


def _make_view(config: RenderConfig, sprites: list[Sprite]) -> View:
    width, height, scene = config.width, config.height, config.scene
    uniforms = np.zeros(1, stage.UNIFORMS)
    u = uniforms[0]
    u["fx"], u["fy"], u["cx"], u["cy"] = fx, fy, cx, cy = config.intrinsics
    u["tilt"] = tilt = config.pitch
    u["tilt_cos"], u["tilt_sin"] = cos, sin = math.cos(tilt), math.sin(tilt)
    for name in ("eye_height", "eye_ahead", "wall_height"):
        u[name] = getattr(scene, name)
    u["has_ceiling"] = scene.ceiling
    u["is_from_above"] = scene.camera == "above"
    u["is_below_walls"] = scene.camera == "eye" and scene.eye_height < scene.wall_height

    down = (np.arange(height) + 0.5 - cy) / fy
    rows = np.zeros(height, stage.FAN_ROW)
    ahead = cos + down * sin
    rows["rise"] = (sin - down * cos) / ahead
    rows["floor_distance"] = distance = scene.eye_height / np.maximum(-rows["rise"], 1e-3)
    texels = _FLOOR_SHARPNESS * np.minimum(fx / distance, scene.eye_height * fy / distance**2)
    rows["floor_shift"] = np.log2(texels.clip(1, TEXTURE_SIZE))
    rows["floor_side"] = side = 1 << rows["floor_shift"]
    rows["floor_at"] = (2 * TEXTURE_SIZE - 2 * side) * (2 * TEXTURE_SIZE + side)

    # The row that shows the widest range of azimuths has a ray for each of its pixels.
    columns = np.arange(max(width, LANES)).clip(max=width - 1) + 0.5 - cx
    rays = -(-width // LANES) * LANES
    slopes = (np.arange(rays) + 0.5 - cx) / (fx * ahead.min())
    places = (columns * (ahead.min() / ahead[:, None]) + cx - 0.5).clip(0, width - 1)
    warp = np.rint(256 * (places + rays * np.arange(height)[:, None]))
    rise = rows["rise"][:, None]
    return View(
        uniforms,
        _paint_textures(),
        _to_words(sky_colours((np.arange(SKY_SHADES) + 0.5) * 2 / SKY_SHADES - 1)),
        np.array([_to_sphere(sprite) for sprite in sprites], stage.SPHERE),
        rows,
        slopes.astype(np.float32),
        _to_words(sky_colours(rise / np.sqrt(1 + slopes**2 + rise**2))),
        warp.astype(np.int32).ravel(),
    )


@functools.cache
def _paint_textures() -> np.ndarray:
    look = MemoryMazeLook()
    walls = [look.wall(1 + number, TEXTURE_SIZE) for number in range(stage.WALL_COUNT)]
    return make_rip_maps([*walls, look.floor(0, TEXTURE_SIZE), look.floor(1, TEXTURE_SIZE)])


def _to_sphere(sprite: Sprite) -> tuple[float, ...]:
    """A dome is the half of a sphere that is above the floor."""
    radius = sprite.size / 2 if sprite.shape in ("dome", "ball") else 0
    colour = int.from_bytes(sprite.colour or (255, 255, 255), "little")
    middle = sprite.lift + (0 if sprite.shape == "dome" else radius)
    return 0, 0, middle, radius, colour, SEGMENTATION_CLASSES.index(sprite.shape)


def _to_words(colours: np.ndarray) -> np.ndarray:
    return (np.rint(255 * colours) @ (1, 1 << 8, 1 << 16)).astype(np.int32).ravel()
