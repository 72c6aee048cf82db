"""Which files of a look's folder are drawn, and as what. Only their names are read."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mazelab.errors import UsageError
from mazelab.level.plan import PICTURE_COUNT
from mazelab.scene import SHAPES

log = logging.getLogger(__name__)

# What a file may show, and how many of each there may be.
_SURFACES = {
    "wall": 256,
    "floor": 256,
    "picture": PICTURE_COUNT,
    "sky": 16,
    "door": 1,
    "ceiling": 1,
}
_LIMITS = _SURFACES | {shape: 1 for shape in SHAPES if shape != "sprite"}
_SYNONYMS = {f"{part.split()[-1]}s": part.split()[-1] for part in _LIMITS}
_SYNONYMS |= {"skies": "sky", "skybox": "sky", "skyboxes": "sky"}
_MAX_DEPTH = 3

_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tga"}
_CLUTTER = re.compile(
    r"\..*|.*~|__macosx|(readme|licen[cs]e|copying|credits|authors).*|(.*[-_ ])?preview(\.\w+)?"
    r"|.*\.(txt|md|rtf|pdf|html?|url|licen[cs]e|json|xml|ya?ml|ini|db|bak|zip"
    r"|meta|import|xmp|mtlx?|mat|tres|shader|usd[acz]?|blend)"
)

# A texture pack ends each name with what the file holds: colours, or a map for lighting them.
_COLOUR_ENDINGS = {"d", "diff", "diffuse", "albedo", "col", "color", "colour", "basecolor"}
_MAP_ENDINGS = {
    *("mask", "nrm", "nor", "normalmap", "normalgl", "normaldx", "spec", "specular", "roughness"),
    *("ao", "occlusion", "ambientocclusion", "disp", "displacement", "bump", "metalness"),
    *("emissive", "emission", "opacity", "smoothness"),
}
# These could as well describe a colour picture, so they mark a map only beside one.
_LIKELY_MAP_ENDINGS = {
    *("m", "n", "s", "h", "normal", "rough", "metal", "metallic", "height", "gloss", "glow", "arm")
}

# The names of a cube's faces: four sides in turn, and then the top and the bottom.
_FACES = (
    ("ft", "front", "pz", "posz", "north"),
    ("rt", "right", "px", "posx", "east"),
    ("bk", "back", "nz", "negz", "south"),
    ("lf", "left", "nx", "negx", "west"),
    ("up", "top", "py", "posy"),
    ("dn", "down", "bottom", "ny", "negy"),
)
_FACE_NUMBERS = {word: number for number, words in enumerate(_FACES) for word in words}
_DRAWN_FACES = 5  # Nothing below the horizon is seen.


class Source(NamedTuple):
    """What one texture is made from: a file, or a sky's four sides and its top."""

    part: str
    paths: tuple[Path, ...]


def look_files(folder: Path) -> list[Path]:
    """The files that are drawn. A folder with copies of just these is the same look."""
    return [path for source in find_sources(folder) for path in source.paths]


def find_sources(folder: Path) -> list[Source]:
    parts = {path: _find_part(path, folder) for path in _list_pictures(folder)}
    cubes = _find_cubes([path for path, part in parts.items() if part == "sky"])
    sources = [Source(part, cubes.get(path, (path,))) for path, part in parts.items()]
    sources = [source for source in sources if source.paths]
    if not sources:
        raise UsageError(f"The look's folder {folder} holds no pictures.")
    counts: Counter[str] = Counter()
    for part, paths in sources:
        counts[part] += 1
        if counts[part] > _LIMITS[part]:
            raise UsageError(f"{paths[0]} is one {part} too many: the limit is {_LIMITS[part]}.")
    return sources


def _list_pictures(folder: Path, depth: int = 0) -> Iterator[Path]:
    try:
        paths = [p for p in sorted(folder.iterdir()) if not _CLUTTER.fullmatch(p.name.lower())]
    except OSError as error:
        raise UsageError(f"Cannot read the look's folder {folder}: {error.strerror}.") from None
    pictures = {path for path in paths if path.suffix.lower() in _PICTURE_SUFFIXES}
    names = {name for path in pictures for name in (path.stem, path.name)}
    maps = _find_lighting_maps(pictures)
    for path in paths:
        if not path.is_dir():
            # An editor keeps its own file, such as wall.psd or wall.png.xcf, beside the picture.
            if path not in maps and (path in pictures or path.stem not in names):
                yield path
        elif depth < _MAX_DEPTH:
            yield from _list_pictures(path, depth + 1)
        else:
            raise UsageError(f"{path} is more than {_MAX_DEPTH} folders deep in its look.")


def _split_words(name: str) -> list[str]:
    """The words and numbers of a name such as `keyRed_2`, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _find_lighting_maps(pictures: set[Path]) -> set[Path]:
    """Which of one folder's pictures hold no colours."""
    names = {}
    for path in pictures:
        # A resolution or a convention may follow the ending, as in `nor_gl_2k`.
        name = re.sub(r"( (\d+( k)?|gl|dx|map|png|jpg))+$", "", " ".join(_split_words(path.stem)))
        names[path] = name.rpartition(" ")[::2]
    endings = {ending for _, ending in names.values()}
    marks_colours = bool(endings & _COLOUR_ENDINGS) and "b" not in endings  # as in a, b, c, d
    stems = {" ".join(_split_words(path.stem)) for path in pictures}
    maps = {path for path, (_, ending) in names.items() if ending in _MAP_ENDINGS}
    likely = {
        path
        for path, (start, ending) in names.items()
        if ending in _LIKELY_MAP_ENDINGS and (marks_colours or start in stems)
    }
    if likely:
        log.warning(
            "These are taken for a texture pack's lighting maps, and are not drawn: %s. "
            "If one is a colour picture, change the last word of its name.",
            ", ".join(sorted(path.name for path in likely)),
            extra={"once": str(min(likely))},
        )
    return maps | likely


def _find_part(path: Path, folder: Path) -> str:
    """What a file shows. A folder whose name starts with a part decides, and then the file."""
    *folders, own = (
        [_SYNONYMS.get(word, word) for word in _split_words(name) if word.isalpha()]
        for name in path.relative_to(folder).with_suffix("").parts
    )
    deciding = [words for words in folders if any(_starts_with(words, part) for part in _LIMITS)]
    for words in (*deciding, own, *reversed(folders)):
        # A surface comes before a shape, so that `star_floor` is a floor.
        named = [part for part in _SURFACES if part in words]
        named = named or [part for part in _LIMITS if set(part.split()) <= set(words)]
        named = [part for part in named if not any(f" {part}" in other for other in named)]
        named = [part for part in named if _starts_with(words, part)] or named
        if len(named) == 1:
            return named[0]
        if named:
            raise UsageError(
                f"Cannot tell whether {path} shows a {' or a '.join(named)}. "
                "Start its name with the right one."
            )
    raise UsageError(
        f"Cannot tell what {path} shows. Put one of these in its name, or in its folder's: "
        f"{', '.join(_LIMITS)}."
    )


def _starts_with(words: list[str], part: str) -> bool:
    return words[: len(part.split())] == part.split()


def _find_cubes(skies: list[Path]) -> dict[Path, tuple[Path, ...]]:
    """Map the front of each cube to its drawn faces, and its other faces to nothing."""
    groups: dict[tuple[object, ...], dict[int, Path]] = {}
    for path in skies:
        words = _split_words(re.sub(r"(?i)(pos|neg)[-_ ]?([xyz])", _join_axis, path.stem))
        if places := [at for at, word in enumerate(words) if word in _FACE_NUMBERS]:
            face = _FACE_NUMBERS[words.pop(places[-1])]
            groups.setdefault((path.parent, path.suffix, *words), {})[face] = path
    cubes: dict[Path, tuple[Path, ...]] = {}
    for faces in groups.values():
        if len(faces) == 1:
            continue
        if missing := [_FACES[face][1] for face in range(_DRAWN_FACES) if face not in faces]:
            raise UsageError(
                f"{min(faces.values())} is a face of a sky's cube, which lacks these: "
                f"{', '.join(missing)}. If it is a whole sky, rename it."
            )
        cubes |= dict.fromkeys(faces.values(), ())
        cubes[faces[0]] = tuple(faces[face] for face in range(_DRAWN_FACES))
    return cubes


def _join_axis(match: re.Match[str]) -> str:
    return f" {match[1]}{match[2]} ".lower()
