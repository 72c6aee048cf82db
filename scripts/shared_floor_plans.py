"""How many of a task's first test levels have the walls of one of its training levels."""

import argparse
import re

import mazelab
from mazelab.catalog import task_files
from mazelab.level.source import DEFAULT_POOL, FixedMap, LevelSource


def walls_of(source: LevelSource, number: int) -> str:
    return re.sub(r"[^*\n]", " ", "\n".join(source.plan(number).rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="default: all")
    parser.add_argument("--train-levels", type=int, default=DEFAULT_POOL)
    parser.add_argument("--test-levels", type=int, default=200)
    args = parser.parse_args()
    counts: dict[str | None, int] = {}  # Some tasks share their levels.
    for task in map(mazelab.load_task, args.tasks or task_files()):
        train, test = (LevelSource(task.generator, split) for split in ("train", "test"))
        if train.family not in counts:
            count = 1 if isinstance(task.generator, FixedMap) else args.train_levels
            known = {walls_of(train, number) for number in range(count)}
            counts[train.family] = sum(walls_of(test, n) in known for n in range(args.test_levels))
        print(f"{task.name}: {counts[train.family]} of {args.test_levels}", flush=True)


if __name__ == "__main__":
    main()
