"""Tables in the commands' output."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def print_table(
    heading: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[int] = ()
) -> None:
    """`numeric` lists the columns to align right. An empty heading is not shown.

    Cells wrap in a terminal. In a file or a pipe each row stays on one line.
    """
    rows = list(rows)
    columns = [
        Column(title, justify="right" if n in numeric else "left", overflow="fold")
        for n, title in enumerate(heading or [""] * len(rows[0]))
    ]
    table = Table(*columns, box=None, pad_edge=False, show_header=bool(heading))
    for row in rows:
        table.add_row(*row)
    is_terminal = sys.stdout.isatty()
    console = Console(width=None if is_terminal else 10_000, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table, highlight=False)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
