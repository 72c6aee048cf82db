"""The code in the docs and the examples runs, and links lead somewhere."""

import re

import pytest

from helpers import IDS, ROOT, python, require

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {
    "datasets.md": ["torch", "tensorflow", "jax"],
    "memory-maze.md": ["dm_env"],
    "library.md": ["tensorflow"],
    "trainers.md": ["stable_baselines3", "sb3_contrib", "torchrl", "jax", "dm_env"],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_on_a_page_runs(page, tmp_path):
    """A page's blocks form one script, and a comment after `print` is what that prints.

    A TOML block is a file, named by its first line.
    """
    require(*NEEDS.get(page.name, ()))
    for text in blocks(page, "toml"):
        (tmp_path / text.split()[1]).write_text(text)
    (tmp_path / "page.py").write_text(script := "\n".join(blocks(page, "python")), encoding="utf-8")
    printed = python("page.py", cwd=tmp_path).stdout
    for expected in re.findall(r"print\(.*\)  # (.*)", script):
        assert expected in printed.splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_task_is_documented():
    text = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    assert all(f"`{name.split('-')[1]}`" in text for name in IDS)


def test_ci_runs_the_readmes_test_command():
    (command,) = [
        line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if "pytest" in line
    ]
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.slow
def test_the_wrappers_example():
    assert python(ROOT / "examples/wrappers.py").stdout.splitlines() == [
        "single: (4, 42, 42) episode length 50",
        "vector: (8, 84, 84) episode length 50",
    ]


@pytest.mark.slow
def test_the_pytorch_example():
    require("torch")
    short = "--steps=256", "--num_envs=4", "--test_levels=2", "--task=MazeLab-Dense2-v0"
    assert re.search(r"Test score -?\d", python(ROOT / "examples/torch_ppo.py", *short).stdout)
