import codecs

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import make, play
from mazelab import UsageError, load_task
from mazelab.level.textmap import load_map, parse_map
from mazelab.support.files import read_text

ROWS = ["*******", "*P I G*", "*H*****", "*A*****", "*******"]
TEXT = "\n".join(ROWS) + "\n"
SPELLINGS = {
    "windows": TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "no last newline": TEXT.rstrip(),
    "blank lines": f"\n  \n{TEXT}\n\t\n",
    "double spaced": TEXT.replace("\n", "\n\n"),
    "trailing spaces": TEXT.replace("\n", "  \t\n"),
    "ragged": TEXT.replace("*A*****", "*A*").replace("*H*****", "*H"),
    "spaces": "".join(f"    {row}\n" for row in ROWS),
    "tabs": "".join(f"\t\t{row}\n" for row in ROWS),
    "tabs and spaces": "".join(
        ("\t" if i % 2 else "    ") + f"{row}\n" for i, row in enumerate(ROWS)
    ),
    "first line not indented": "\n    ".join(ROWS),
    "lower case": TEXT.lower(),
    "hashes and dots": TEXT.replace("*", "#").replace(" ", "."),
    "no-break spaces": TEXT.replace(" ", "\xa0"),
    "byte-order mark": "\ufeff" + TEXT,
    "a blank line inside": TEXT.replace("G*\n", "G*\n    \n"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_maps_as_people_write_them_load_the_same(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    assert load_map(text).rows == load_map(tmp_path / "map.txt").rows == ROWS


@pytest.mark.parametrize(
    "raw",
    [
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.replace(" ", "\xa0").encode("cp1252"),
    ],
)
def test_any_usual_encoding_loads(raw, tmp_path):
    (tmp_path / "map.txt").write_bytes(raw)
    assert load_map(str(tmp_path / "map.txt")).rows == ROWS


@pytest.mark.parametrize("text", ["PG", "P.G\n", "P\xa0G\n", "0 1 2 3"])
def test_a_short_file_is_not_taken_for_another_encoding(text, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / "file").write_text(text, encoding)
        assert read_text(tmp_path / "file", "file") == text


MARKS = [list(row) for row in ROWS]


@pytest.mark.parametrize(
    "source",
    [
        MARKS,
        np.array(MARKS),
        np.array(MARKS, "S1"),
        np.array(ROWS),
        list(np.array(MARKS)),
        TEXT.splitlines(keepends=True),
    ],
)
def test_lists_and_arrays_of_marks_load(source):
    assert load_map(source).rows == ROWS


def test_a_space_that_is_a_cell_of_its_own_is_floor():
    assert load_map([list(" P "), list("   ")]).rows == ["*****", "* P *", "*   *", "*****"]


@pytest.mark.parametrize("kind", [bool, np.uint8, float])
def test_zeros_and_ones_make_every_floor_cell_a_spawn(kind):
    grid = np.array([[0, 0], [1, 0]], kind)
    assert load_map(grid).rows == load_map(grid.tolist()).rows == ["****", "*PP*", "**P*", "****"]


@pytest.mark.parametrize("blank", ["       ", "", "......."])
def test_a_blank_row_of_a_theme_layer_is_a_row(blank):
    lines = ["*******", "*P   G*", "*******", "[variations]", blank, " QQQQQ ", blank]
    assert load_map(lines).variations == [".......", ".QQQQQ.", "......."]


@pytest.mark.parametrize(
    "text", ["\n    P  G\n    ", "  P..G  \n\n", "P  G\n\n", "  ******  \n  *P  G*  \n  ******\n"]
)
def test_spaces_that_cannot_be_floor_are_padding(text):
    assert parse_map(text).rows == ["******", "*P  G*", "******"]


def test_an_open_border_is_closed():
    assert parse_map("P.\n.G\n").rows == ["****", "*P *", "* G*", "****"]
    assert parse_map("****\n*P.G\n****\n").rows == ["*****", "*P G*", "*****"]


def test_variations_follow_the_map_through_indentation_and_a_new_border():
    plan = parse_map("  P.G\n  [Variations]\n   ab\n")
    assert plan.variations == [".....", "..AB.", "....."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("***\n*G*\n***\n", "no spawn"),
        ("*****\n*P*G*\n*****\n", "goal at row 2, column 4 is unreachable"),
        ("*****\n*P*A*\n*****\n", "apple at row 2, column 4 is unreachable"),
        ("****\n*PX*\n****\n", "'X' at row 2, column 3"),
        ("*****\n*P\tG*\n*****\n", r"'\\t' at row 2, column 3"),
        ("PG\n[variations]\n..A\n", "'A' at row 1, column 3 is outside"),
        ("\n\n", "empty"),
        ("P" * 254 + "\n", "255×255"),
        ("P\n" * 600_000, "1 MB"),
        ("missing.txt", "missing.txt"),
        (7, "text, a list of rows or an array"),
        ("P.A..G", "one line names a file"),
        ("type octile\nheight 1\nmap\nP.\n", "header"),
        ("0 1\n0 0\n", "Ambiguous character '0'.*array"),
        ("*******\n*P H G*\n*******\n", "door H at row 2, column 4 is the wrong way round"),
        ("P\nI\nG\n", "door I at row 2, column 1 is the wrong way round"),
        ("P|G\n", "goal .* unreachable"),
        ("PKIG\n[colours]\n.xx\n", "Unknown colour 'X' at row 1, column 2"),
        ("PKIG\n[colours]\n...r\n", "column 4 is on neither a key nor a door"),
        ("PG\n[variations]\nA\n[variations]\nB\n", r"two \[variations\]"),
        ("P.\n..\n.G\n[variations]\n\nAA\n", "empty line"),
        ("# # #\n# P #\n# # #\n", "Every second column"),
        ("# # # #\n# P   #\n# # # #\n", "Every second column"),
        ("P . G\n", "Every second column"),
        (["  P   ", "      ", "  G   "], "space beside row 1, column 1 may be floor or padding"),
        ("  P\n  G\n", "floor or padding"),
        ("P  \n  G\n", "floor or padding"),
        ("P\n  GA\n", "floor or padding"),
        ("P G\n   \n", "floor or padding"),
        ("P A\n\nA A\nA G\n", "floor or padding"),
        ("* \n P\n**\n", "floor or padding"),
        ([[0, 1], [0, 2]], "2 at row 2, column 2"),
        ([[0, 1], [0]], "from 1 to 2 cells"),
        ([["P", 0]], "0 at row 1, column 2"),
        ([["P", "GG"]], "'GG' at row 1, column 2"),
        (np.zeros(4), "Row 1 of the map"),
        (np.zeros((2, 2, 3)), "row 1, column 1"),
        (np.full((2, 2), np.nan), "nan at row 1"),
        (np.ones((2, 2)), "no spawn"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_map_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        load_task({"rules": {}}).read_map(text)


def test_the_largest_map_plays():
    rows = ["*" * 255, *["*" + "P" + " " * 251 + "G*"] * 253, "*" * 255]
    assert len(play(make("Custom", map=rows), 5)) == 6


@given(st.text("**  PPGAHIKB|#.\n\n\t\rx[", max_size=60))
def test_any_text_plays_or_is_refused(text):
    try:
        env = make("Custom", map=text + "\n", width=16, height=16)
    except UsageError as error:
        assert "map" in str(error) or "row" in str(error)
        return
    rows = None
    for *_, info in play(env, 30):
        rows = rows or env.layout().splitlines()
        assert rows[-1 - int(info["position"][1])][int(info["position"][0])] != "*"
