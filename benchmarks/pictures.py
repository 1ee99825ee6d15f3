"""Makes the README's pictures, docs/terminal.svg and docs/chart.svg, from one real run of the demo.

Usage, in the environment that `./do` sets up: pictures.py
"""

import itertools
import os
import re
import sys
from html import escape

from common import CHECKOUT, ENV, WORK, sh

from upnotch.report.page.render import Page
from upnotch.runs.repository import Repository

sys.path.append(str(CHECKOUT / "tests"))
from terminal import Terminal

COLUMNS, LETTER, LINE, MARGIN = 104, 7.5, 18, 20
COLOURS = {"default": "#dfe6e2", "green": "#52d3a2", "red": "#ff8f85", "brown": "#edb959"}


def cells(screen):
    rows = [[screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines)]
    return [row for row in rows if any(cell.data.strip() for cell in row)]


def drawing(rows):
    """Each run of letters is placed and stretched to its cells, since the reader's font is not known."""
    texts = []
    for y, row in enumerate(rows, 1):
        x = 0
        for (colour, bold), run in itertools.groupby(row, lambda cell: (cell.fg, cell.bold)):
            letters = "".join(cell.data for cell in run)
            for words in re.finditer(r"\S+(?: \S+)*", letters):
                texts.append(
                    f'<text x="{MARGIN + (x + words.start()) * LETTER}" y="{MARGIN + y * LINE - 5}" '
                    f'textLength="{len(words[0]) * LETTER}" fill="{COLOURS[colour]}" font-weight="{400 + 300 * bold}">'
                    f"{escape(words[0])}</text>\n"
                )
            x += len(letters)
    width, height = COLUMNS * LETTER + 2 * MARGIN, len(rows) * LINE + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="12.5">\n'
        f'<rect width="100%" height="100%" rx="12" fill="#171e1c"/>\n{"".join(texts)}</svg>\n'
    )


def main():
    WORK.mkdir()
    env = {name: value for name, value in ENV.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    terminal, frame = Terminal(WORK, env, "demo", "demo", columns=COLUMNS, lines=60), []
    while terminal.read():
        # The live lines are whole once the last has reached the file's name in the idea.
        if re.search(r"pair \d+ … .*\.py$", terminal.text):
            frame = cells(terminal.screen)
    if terminal.finish() or not frame:
        sys.exit(terminal.text)
    # The lines before this one name a temporary folder.
    shown = itertools.dropwhile(lambda row: "".join(cell.data for cell in row[:7]) != "Started", frame)
    (CHECKOUT / "docs/terminal.svg").write_text(drawing(list(shown)), encoding="utf-8")
    print(sh(sys.executable, "-m", "upnotch", "report", "--verify", cwd=WORK / "demo"))
    os.environ.update(ENV)
    repo = Repository(WORK / "demo", print)
    (CHECKOUT / "docs/chart.svg").write_text(Page(repo).chart(repo.run()), encoding="utf-8")


if __name__ == "__main__":
    main()
