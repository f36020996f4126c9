"""Draws the first table of docs/design/performance.md, so that the two cannot disagree."""

import itertools
from html import escape

_COLOURS = ("#0b6e99", "#8c8c8c")
_WIDTH, _MARGIN, _NAMES, _LONGEST, _LINE = 640, 16, 120, 420, 20


def plot(page):
    """An SVG. The table's columns are the work, then each system's seconds, then any others."""
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    header, _, *rows = (
        [cell.strip().replace("`", "") for cell in line.strip("|").split("|")]
        for line in itertools.takewhile(bool, lines)
    )
    shapes, y = [], _MARGIN
    for work, *cells in rows:
        y += _LINE
        shapes.append(_text(_MARGIN, y - 6, work, 'font-weight="bold"'))
        measured = [bar for bar in zip(header[1:], cells, _COLOURS, strict=False) if bar[1]]
        longest = max(_seconds(cell) for _, cell, _ in measured)
        for system, cell, colour in measured:
            x, length = _MARGIN + _NAMES, round(_LONGEST * _seconds(cell) / longest)
            shapes += [
                _text(_MARGIN, y + 13, system),
                f'<rect x="{x}" y="{y + 1}" width="{length}" height="16" fill="{colour}"/>',
                _text(x + length + 6, y + 13, cell),
            ]
            y += _LINE
        y += _LINE // 2
    size = f'width="{_WIDTH}" height="{y + _MARGIN}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _seconds(cell):
    return float(cell.removesuffix(" s").replace(",", ""))


def _text(x, y, text, style=""):
    return f'<text x="{x}" y="{y}" font-size="13" {style}>{escape(text)}</text>'
