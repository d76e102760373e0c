"""Draw clangd's cost divided by ours, from the JSON files of run.py. A file's stem names its corpus."""

import argparse
import json
import math
from dataclasses import dataclass
from html import escape
from itertools import cycle
from pathlib import Path

from tables import comparison, ratio, ratio_text, row_names

WIDTH, LEFT, RIGHT, TOP = 760, 230, 710, 78
BAR, GAP = 12, 12
# Middle tones on no background, so that one file suits light and dark pages.
INK = "#777f89"
COLOURS = ("#3987e5", "#dd7a1c", "#1fa27a", "#b064d8", "#d9536f")


@dataclass(frozen=True)
class Scale:
    """Logarithmic, so that a loss is as long as a gain by the same factor. The ends are powers of two."""

    low: int
    high: int

    @classmethod
    def covering(cls, ratios):
        return cls(math.floor(math.log2(min(0.5, *ratios))), math.ceil(math.log2(max(2, *ratios))))

    def x(self, value):
        return LEFT + (math.log2(value) - self.low) / (self.high - self.low) * (RIGHT - LEFT)


def text(x, y, words, anchor="start", size=12):
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def box(x, y, width, height, colour, opacity=1):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}" fill-opacity="{opacity}"/>'


def legend(colours):
    yield text(10, 20, "clangd's cost divided by xrefd's (log scale)", size=15)
    x = 10
    for name, colour in colours.items():
        yield box(x, 32, 11, 11, colour)
        yield text(x + 16, 42, name)
        x += 36 + 7 * len(name)


def axis(scale, bottom):
    yield text(scale.x(1) - 8, TOP - 12, "clangd is better", "end")
    yield text(scale.x(1) + 8, TOP - 12, "xrefd is better")
    for power in range(scale.low, scale.high + 1):
        x = scale.x(2**power)
        yield box(x - 0.5, TOP - 6, 1, bottom - TOP + 6, INK, 0.25 if power else 1)
        yield text(x, bottom + 15, str(2**power) if power >= 0 else f"1/{2**-power}", "middle")


def bar(scale, y, value, colour):
    start, end = sorted((scale.x(1), scale.x(value)))
    yield box(start, y, max(end - start, 1), BAR - 2, colour)
    x, anchor = (end + 4, "start") if value >= 1 else (start - 4, "end")
    yield text(x, y + BAR - 3, ratio_text(value), anchor, size=11)


def group(scale, top, row, ratios, colours):
    without_unit = row.rpartition(", ")[0]
    yield text(10, top + len(ratios) * BAR // 2 + 3, without_unit)
    for index, (name, value) in enumerate(ratios.items()):
        if value:
            yield from bar(scale, top + index * BAR, value, colours[name])


def chart(corpora):
    rows = {row: {name: ratio(results, row) for name, results in corpora.items()} for row in row_names(corpora)}
    rows = {row: ratios for row, ratios in rows.items() if any(ratios.values())}
    if not rows:
        raise SystemExit("nothing to draw: no file has the figures of both servers")
    scale = Scale.covering([value for ratios in rows.values() for value in ratios.values() if value])
    colours = dict(zip(corpora, cycle(COLOURS)))
    step = len(corpora) * BAR + GAP
    bottom = TOP + len(rows) * step - GAP // 2
    parts = [*legend(colours), *axis(scale, bottom)]
    for index, (row, ratios) in enumerate(rows.items()):
        parts += group(scale, TOP + index * step, row, ratios, colours)
    size = f'width="{WIDTH}" height="{bottom + 24}" viewBox="0 0 {WIDTH} {bottom + 24}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="{INK}">'
    return "\n".join([opening, *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.svg", help="write the chart here")
    parser.add_argument("--table", action="store_true", help="print the figures as one Markdown table")
    options = parser.parse_args()
    if not (options.output or options.table):
        parser.error("give -o, --table or both")
    corpora = {path.stem: json.loads(path.read_text()) for path in options.files}
    if options.output:
        options.output.write_text(chart(corpora), encoding="utf-8")
    if options.table:
        print(comparison(corpora))


if __name__ == "__main__":
    main()
