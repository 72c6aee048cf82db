"""Users' PNG and JPEG files."""

import io
import os

import numpy as np
from PIL import Image, ImageOps

from mazelab.errors import UsageError

MAX_BYTES = 32 << 20
MAX_PIXELS = 64_000_000
_KEPT_SIDE = 2048  # No renderer uses more.


def read_picture(path: str | os.PathLike[str]) -> bytes:
    """The contents of a file that `decode_picture` accepts."""
    data = picture_bytes(path)
    check_picture(data, os.fspath(path))
    return data


def picture_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read the picture {os.fspath(path)!r}: {reason}.") from None


def check_picture(data: bytes, name: str) -> None:
    decode_picture(data, name, 1)


def decode_picture(data: bytes, name: str, side: int = _KEPT_SIDE) -> Image.Image:
    """Upright and RGBA, shrunk in proportion to fit a square of this side."""
    limits = f"the limit of {MAX_BYTES >> 20} MB and {MAX_PIXELS // 10**6} megapixels"
    too_large = UsageError(f"The picture {name!r} is over {limits}.")
    if len(data) > MAX_BYTES:
        raise too_large
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG"))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (side, side))
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise UsageError(f"The picture {name!r} is not a whole PNG or JPEG file.") from None
    image.thumbnail((side, side))
    return image
