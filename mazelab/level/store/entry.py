"""A level as stored bytes: a checksum, then the compressed little-endian array."""

import hashlib
import zlib

import numpy as np

from mazelab.level.layout import Level, is_sound

FORMAT_VERSION = 1
_CHECKSUM_BYTES = 8
_MAX_LEVEL_BYTES = 4 << 20


def _checksum(key: str, body: bytes) -> bytes:
    # Covering the key catches an intact entry that is filed under the wrong level.
    return hashlib.blake2b(key.encode() + body, digest_size=_CHECKSUM_BYTES).digest()


def seal(key: str, level: Level) -> bytes:
    packer = zlib.compressobj(strategy=zlib.Z_FIXED)  # A little larger, but quicker to unpack.
    body = packer.compress(level.astype("<i4").tobytes()) + packer.flush()
    return _checksum(key, body) + body


def unseal(key: str, entry: object) -> Level | None:
    """The level, or None if the entry is damaged in any way."""
    if not isinstance(entry, bytes):
        return None
    body = entry[_CHECKSUM_BYTES:]
    if entry[:_CHECKSUM_BYTES] != _checksum(key, body):
        return None
    try:
        raw = zlib.decompressobj().decompress(body, _MAX_LEVEL_BYTES)
        level = np.frombuffer(raw, "<i4").astype(np.int32)
    except (zlib.error, ValueError):
        return None
    return level if is_sound(level) else None
