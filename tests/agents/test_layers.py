import mazelab
from helpers import ROOT, imports_of

AGENT_LAYERS = [
    *("errors", "storage", "team", "config", "upgrade", "saved", "experience", "networks"),
    *(
        "inputs",
        "envs",
        "jitter",
        "parts",
        "encoders",
        "memory",
        "bonuses",
        "registry",
        "policy",
        "ppo",
    ),
    *("rollout", "learner", "presets", "agent", "runs", "train", "reports", "cli", "__init__"),
]


def test_the_agents_imports_go_one_way():
    package = ROOT / "agents/mazelab_agents"
    for path in package.rglob("*.py"):
        layer = AGENT_LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
        for name in imports_of(path):
            if name.startswith("mazelab_agents."):
                assert AGENT_LAYERS.index(name.split(".")[1]) <= layer, (path, name)


def test_the_agent_uses_only_the_public_interface():
    used = {name for path in (ROOT / "agents").rglob("*.py") for name in imports_of(path)}
    parts = {name.split(".")[1] for name in used if name.startswith("mazelab.")}
    assert parts <= {*mazelab.__all__, "evaluation", "support", "jit"}
