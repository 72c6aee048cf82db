"""Looks from folders of pictures, as people have them."""

import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from mazelab import UsageError
from mazelab.render.looks.choice import check_look, load_look
from mazelab.render.looks.files import find_sources, look_files
from mazelab.scene import SHAPES
from mazelab.support.pictures import decode_picture
from render.test_looks import BLUE, RED, SLOPES, mean, near, save


@pytest.mark.parametrize(
    ("name", "mode", "stored", "seen"),
    [
        ("wall.png", "RGB", RED, RED),
        ("Walls/IMG_001.JPG", "RGB", RED, RED),
        ("textures/WALL 2 (copy).jpeg", "CMYK", (55, 225, 225, 0), RED),
        ("wall_textures/old/door.png", "P", RED, RED),
        ("wall1.png", "L", 90, (90, 90, 90)),
        ("wall-deep.png", "I;16", 90 * 257, (90, 90, 90)),
        ("wall.png", "1", 1, (255, 255, 255)),
        *((f"wall.{suffix}", "RGB", RED, RED) for suffix in ("tga", "bmp", "webp", "gif")),
    ],
)
def test_a_folders_pictures_as_people_have_them(tmp_path, name, mode, stored, seen):
    save(tmp_path / name, stored, (601, 7), mode)
    for clutter in (".DS_Store", "._wall.png", "Thumbs.db", "LICENSE", "credits.TXT"):
        (tmp_path / clutter).write_text("not a picture")
    look = load_look(tmp_path)
    assert mean(look.wall(0, 64)) == near(seen)
    assert look.counts[:5] == (1, load_look().counts.floors, 1, True, False)
    assert np.array_equal(look.floor(3, 16), load_look().floor(3, 16))


def test_a_photo_is_turned_upright(tmp_path):
    photo, exif = Image.new("RGB", (64, 32), BLUE), Image.Exif()
    photo.paste(RED, (0, 0, 32, 32))
    exif[0x0112] = 6  # Its left side is the top.
    photo.save(tmp_path / "wall.jpg", exif=exif)
    assert mean(load_look(tmp_path).wall(0, 16)[:4]) == near(RED, 8)


@pytest.mark.parametrize("height", [90, 180], ids=["down to the horizon", "a whole sphere"])
def test_a_sky_reads_from_left_to_right(tmp_path, height):
    image = Image.new("RGB", (360, height))
    image.paste(BLUE, (0, 0, 360, 90))
    image.paste(RED, (0, 60, 90, 90))
    image.save(tmp_path / "sky.png")
    sky = 255 * load_look(tmp_path).sky(0, 8, SLOPES, 0.02)
    assert sky[3, 7] == near(RED) and sky[5, 7] == near(RED)
    assert sky[2, 7] == near(BLUE) and sky[3, 0] == near(BLUE)


def test_a_folder_replaces_objects_and_is_read_again_when_it_changes(tmp_path, monkeypatch):
    save(tmp_path / "mine/sprites/Red_Key.png", size=(8, 8))
    monkeypatch.chdir(tmp_path)
    assert check_look("mine") == str(tmp_path / "mine") and check_look("lab") == "lab"
    look = load_look("mine")
    assert mean(look.shape(SHAPES.index("red key"), 16)) == near((*RED, 255))
    assert look == load_look(tmp_path / "mine") and hash(look) == hash(load_look("mine"))
    save(tmp_path / "mine/sprites/Red_Key.png", BLUE)
    assert look != load_look("mine")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("wallaby.png", save, "Cannot tell"),
        ("sprites/dragon.png", save, "Cannot tell"),
        ("wall.tiff", save, "not a whole PNG, JPEG"),
        ("old_wall_door.png", save, "a wall or a door"),
        ("wall.png", lambda path: path.touch(), "not a whole PNG, JPEG"),
        ("wall.png", lambda path: path.write_bytes(bytes(33 << 20)), "limit"),
        ("wall.png", lambda path: save(path, 0, (9000, 8000), "1"), "limit"),
        ("wall.png", lambda path: path.symlink_to("nowhere"), "not a file"),
        ("door2.png", save, "too many"),
        ("goal.png", lambda path: save(path, (9, 9, 9, 0), mode="RGBA"), "transparent"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, write, message):
    save(tmp_path / "door1.png")
    write(tmp_path / name)
    with pytest.raises(UsageError, match=message) as refusal:
        check_look(tmp_path)
    assert name in str(refusal.value)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TGA", "BMP", "GIF", "WEBP"])
def test_a_cut_picture_is_refused(tmp_path, kind):
    Image.effect_noise((64, 64), 50).save(file := io.BytesIO(), kind)
    (tmp_path / "floor.png").write_bytes(file.getvalue()[:1500])
    with pytest.raises(UsageError, match=r"floor\.png"):
        check_look(tmp_path)


def test_a_bad_look_is_refused(tmp_path):
    for look, message in [
        ("labb", "Did you mean 'lab'"),
        (3, "folder of pictures"),
        (tmp_path, "no pictures"),
        (tmp_path / "missing", "missing: No such"),
    ]:
        with pytest.raises(UsageError, match=message):
            check_look(look)


def parts_of(folder, *names):
    for name in names:
        save(folder / name, format="PNG")
    return {
        source.paths[0].relative_to(folder).as_posix(): source.part
        for source in find_sources(folder)
    }


def test_a_part_may_be_anywhere_in_a_name(tmp_path):
    expected = {
        "slate_wall_1.png": "wall",
        "StoneFloor02.png": "floor",
        "star_floor.png": "floor",
        "wall_picture.png": "wall",
        "keyRed.png": "red key",
        "items/big-glowing-ball.png": "glowing ball",
        "ball.png": "ball",
        "Brick Walls/01.png": "wall",
        "old_wall_pack/floor.png": "floor",
        "my_skybox.jfif": "sky",
        "tiled ceiling": "ceiling",
    }
    assert parts_of(tmp_path, *expected) == expected


def test_licences_and_editors_files_are_passed_over(tmp_path):
    others = "a.license a.png.import a.png.meta a.png~ a.xcf a.png.psd b.xmp COPYING Preview.png"
    names = [f"walls/{name}" for name in ("a.png", *others.split())]
    assert parts_of(tmp_path, *names) == {"walls/a.png": "wall"}


@pytest.mark.parametrize(
    ("drawn", "maps"),
    [
        ("floor_teal_d", "floor_light_m floor_teal_n"),
        ("wall_01_diff_2k", "wall_01_nor_gl_2k wall_01_rough_2k wall_01_arm_2k"),
        ("Wall01_1K-PNG_Color", "Wall01_1K-PNG_NormalDX Wall01_1K-PNG_AmbientOcclusion"),
        ("wall_2", "wall_2_normal wall_2_mask"),
        ("wall_rough wall_metal wall_n wall_s", ""),
        ("wall_a wall_b wall_d wall_h wall_m", ""),
    ],
)
def test_a_packs_lighting_maps_are_not_drawn(tmp_path, drawn, maps):
    found = parts_of(tmp_path, *(f"{name}.png" for name in f"{drawn} {maps}".split()))
    assert set(found) == {f"{name}.png" for name in drawn.split()}


@pytest.mark.parametrize("part", ["wall", "floor", "door", "picture"])
def test_alpha_is_transparency_only_in_a_picture(tmp_path, part):
    save(tmp_path / f"{part}.tga", (*RED, 0), (700, 700), "RGBA")
    seen = mean(getattr(load_look(tmp_path), part)(0, 16))
    assert seen == near((128, 128, 128) if part == "picture" else RED)


@pytest.mark.parametrize(("bits", "channels"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (16, 3)])
def test_a_pngs_transparent_shade_at_any_depth(bits, channels):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    clear = max((2**bits - 1) // 3, 1) & ~(bits // 16)
    row = (f"{clear:0{bits}b}" * 4 * channels).ljust(8 * bits * channels, "0")
    data = b"\x89PNG\r\n\x1a\n" + b"".join(
        (
            chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 1, bits, channels - 1, 0, 0, 0)),
            chunk(b"tRNS", struct.pack(">H", clear) * channels),
            chunk(b"IDAT", zlib.compress(int(row, 2).to_bytes(1 + bits * channels))),
            chunk(b"IEND", b""),
        )
    )
    assert np.asarray(decode_picture(data, "it"))[0, :, 3].tolist() == [0] * 4 + [255] * 4


def save_cube(folder, names, top_turns):
    """Faces whose colour is their direction, going clockwise, and then the top and the bottom."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, 64)] * 2)
    one = np.ones_like(u)
    rays = [(one, -u, -v), (-u, -one, -v), (-one, u, -v), (u, one, -v), (v, -u, one), (u, v, -one)]
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, ray) in enumerate(zip(names.split(), rays, strict=True)):
        face = 128 + 127 * np.dstack(ray) / np.linalg.norm(ray, axis=0)[..., None]
        face = np.rot90(face, top_turns * (number == 4))
        Image.fromarray(face.astype(np.uint8)).save(folder / f"{name}.png")


@pytest.mark.parametrize(
    ("names", "top_turns"),
    [
        ("ft lf bk rt up dn", 1),
        ("a_front a_right a_back a_left a_top a_bottom", 0),
        ("pos_z pos_x neg_z neg_x pos_y neg_y", 2),
    ],
)
def test_a_cubes_faces_are_one_sky(tmp_path, names, top_turns):
    save_cube(tmp_path / "sky_dusk", names, top_turns)
    look = load_look(tmp_path)
    assert look.counts.skies == 1
    sky = 255 * look.sky(0, 64, SLOPES, 0.01)
    # The panorama starts at the front's left edge, and the look's columns run the other way.
    turn, up = (np.arange(64) + 0.5) / 64 * 2 * np.pi + np.pi / 4, np.arctan(SLOPES)[:, None]
    rays = np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up) + 0 * turn
    assert np.abs(sky - 128 - 127 * np.dstack(rays)).max() < 6

    (tmp_path / "sky_dusk" / f"{names.split()[2]}.png").unlink()
    with pytest.raises(UsageError, match=r"sky_dusk.*lacks these: back"):
        load_look(tmp_path)


def test_a_copy_of_the_drawn_files_is_the_same_look(tmp_path):
    given, copy = tmp_path / "given", tmp_path / "copy"
    save_cube(given / "skybox", "ft lf bk rt up dn", 0)
    parts_of(given, "wall.jfif", "floors/a_d.png", "floors/a_m.png", "floors/a_d.psd")
    for path in look_files(given):
        (copy / path.relative_to(given)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy / path.relative_to(given))
    assert len(look_files(given)) == 7 and load_look(copy) == load_look(given)
