"""Text as people save it."""

import pytest

from mazelab import UsageError
from mazelab.support import read_text, read_toml


@pytest.mark.parametrize("name", ["lava −1", "café", "溶岩", "ключ", "🍎", "Ã©", "x\u00a0y"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_as_it_was_written(tmp_path, name, encoding):
    (tmp_path / "a.toml").write_bytes(f'name = "{name}"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "a.toml", "task file") == {"name": name}


@pytest.mark.parametrize(
    "text", ['# <meta charset="latin-1">\né', '<?xml version="1.0" encoding="koi8-r"?>é']
)
def test_utf_8_wins_over_an_encoding_that_the_text_mentions(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_text(tmp_path / "a.txt", "map") == text


def test_what_is_not_utf_8_is_windows_1252(tmp_path):
    (tmp_path / "a.txt").write_bytes("“café” – 5 €".encode("cp1252"))
    assert read_text(tmp_path / "a.txt", "map") == "“café” – 5 €"


def test_toml_1_1(tmp_path):
    (tmp_path / "a.toml").write_text('L = {\n  name = "\\x41",  # lava\n  reward = -1,\n}\n')
    assert read_toml(tmp_path / "a.toml", "task file") == {"L": {"name": "A", "reward": -1}}


def test_bad_toml_names_the_file_and_the_line(tmp_path):
    (tmp_path / "a.toml").write_text("a = 1\nb = \n")
    with pytest.raises(UsageError, match=r"a\.toml.*line 2"):
        read_toml(tmp_path / "a.toml", "task file")
