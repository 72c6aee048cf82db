"""Users' picture files."""

import io
import os

import numpy as np
from PIL import Image, ImageOps

from mazelab.errors import UsageError

MAX_BYTES = 32 << 20
MAX_PIXELS = 64_000_000
_KEPT_SIDE = 2048  # No renderer uses more.
_FORMATS = ("PNG", "JPEG", "WebP", "BMP", "GIF", "TGA")  # TGA has no signature, so it goes last.
_PNG_BIT_DEPTH = 24  # its place in the file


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


def decode_picture(
    data: bytes, name: str, side: int = _KEPT_SIDE, keeps_alpha: bool = True
) -> Image.Image:
    """Upright and RGBA (or else RGB), shrunk in proportion to fit a square of this side."""
    limits = f"the limit of {MAX_BYTES >> 20} MB and {MAX_PIXELS // 10**6} megapixels"
    too_large = UsageError(f"The picture {name!r} is over {limits}.")
    if len(data) > MAX_BYTES:
        raise too_large
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (side, side))
        is_png = image.format == "PNG"
        image = ImageOps.exif_transpose(image)
        if is_png:
            image = _scale_to_bytes(image, data[_PNG_BIT_DEPTH])
        image = image.convert("RGBA")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        kinds = f"{', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}"
        raise UsageError(f"The picture {name!r} is not a whole {kinds} file.") from None
    if not keeps_alpha:  # Shrinking would lose the colours of transparent pixels, so this is first.
        image = image.convert("RGB")
    image.thumbnail((side, side))
    return image


def _scale_to_bytes(image: Image.Image, bits: int) -> Image.Image:
    """Pillow clips a PNG's 16-bit grey, and does not scale the shade that is transparent."""
    clear = image.info.get("transparency")
    if image.mode.startswith("I"):
        samples = np.asarray(image)
        alpha = np.where(samples == clear, 0, 255)
        return Image.fromarray(np.dstack([samples >> 8, alpha]).astype(np.uint8))
    if clear is not None and image.mode == "L" and clear < 2**bits:
        image.info["transparency"] = clear * 255 // (2**bits - 1)
    elif clear is not None and image.mode == "RGB" and bits == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in clear)
    return image
