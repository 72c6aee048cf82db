"""A numba type for 16 numbers at once, so that the pixel loops are vector code by construction.

Python's operators work on lanes, and a scalar operand is repeated. They are LLVM vectors, which
become AVX-512, AVX2 or NEON as the processor allows, and scalar code otherwise.
"""

from mazelab.render.cpu.lanes.arithmetic import (
    absolute,
    bits,
    dim,
    floor_power_of_two,
    highest,
    lane_numbers,
    log2,
    lowest,
    repeated,
    square_root,
    to_int,
    where,
)
from mazelab.render.cpu.lanes.kind import LANES, Lanes
from mazelab.render.cpu.lanes.loads import (
    copy_to_stack,
    flat,
    gather,
    gather_stored,
    load,
    new_block,
    store,
)
from mazelab.render.cpu.lanes.shuffles import (
    load_rgb,
    look_up_rising,
    permute,
    store_rgb,
    store_transposed,
)

__all__ = [
    "LANES",
    "Lanes",
    "absolute",
    "bits",
    "copy_to_stack",
    "dim",
    "flat",
    "floor_power_of_two",
    "gather",
    "gather_stored",
    "highest",
    "lane_numbers",
    "load",
    "load_rgb",
    "log2",
    "look_up_rising",
    "lowest",
    "new_block",
    "permute",
    "repeated",
    "square_root",
    "store",
    "store_rgb",
    "store_transposed",
    "to_int",
    "where",
]
