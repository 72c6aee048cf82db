import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import make, play
from mazelab import UsageError
from mazelab.level.generators.textmap import load_map, parse_map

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
        (7, "text or a list of rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_map_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        load_map(text)


def test_the_largest_map_plays():
    rows = ["*" * 255, *["*" + "P" + " " * 251 + "G*"] * 253, "*" * 255]
    assert len(play(make("Custom", map=rows), 5)) == 6


@given(st.text("**  PPGAHI#.\n\n\t\rx[", max_size=60))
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
