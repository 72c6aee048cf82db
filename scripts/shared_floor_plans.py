"""How many of a task's 200 evaluation levels have the walls of one of its training levels."""

import argparse
import re

import mazelab
from mazelab.level.source import DEFAULT_POOL, LevelSource

_TEST_LEVELS = 200
_POOLS = (1000, 10_000, DEFAULT_POOL)


def walls_of(source: LevelSource, number: int) -> str:
    return re.sub(r"[^*\n]", " ", "\n".join(source.plan(number).rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+")
    names = parser.parse_args().tasks
    print(f"| Training levels | {' | '.join(f'{pool:,}' for pool in _POOLS)} |")
    print("|---" + "|---:" * len(_POOLS) + "|")
    for name in names:
        generator = mazelab.load_task(name).generator
        train, test = (LevelSource(generator, split) for split in ("train", "test"))
        first_seen = {walls_of(train, n): n for n in reversed(range(DEFAULT_POOL))}
        seen_at = [first_seen.get(walls_of(test, n), DEFAULT_POOL) for n in range(_TEST_LEVELS)]
        shares = (sum(n < pool for n in seen_at) / _TEST_LEVELS for pool in _POOLS)
        print(f"| `{name}` | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
