"""Draws results as an SVG picture: a panel for each row, with a bar for each side."""
import statistics
from html import escape

from . import judge
from .measure import Result, Row
from .names import LYCHGATE
from .report import number

MARGIN, PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH, LINE = 20, 440, 110, 230, 18
# A bar stops at this multiple of lychgate's, or the slowest peer would squash all the others.
LONGEST = 4

# It paints its own ground, so it can be read on any page, whichever scheme the viewer applies.
STYLE = """
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 }
.ground { fill: #ffffff } .ours { fill: #0969da } .theirs { fill: #afb8c1 }
.range { stroke: #1f2328 } .target { stroke: #bc4c00; stroke-width: 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .ground { fill: #0d1117 } .ours { fill: #4493f8 } .theirs { fill: #57606a }
  .range { stroke: #e6edf3 } .target { stroke: #f0883e }
}
"""
KEY = ("Shorter is better. A bar is the median and its thin line the range; a pointed bar is cut short. "
       "The orange tick is lychgate's target.")


def _text(x: float, y: float, text: str, is_strong: bool = False, anchor: str = "start") -> str:
    style = ' class="strong"' if is_strong else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(text)}</text>'


def _bar(name: str, figures: list[float], unit: str, y: float, scale: float) -> list[str]:
    median, is_ours = statistics.median(figures), name == LYCHGATE
    low, end, high = (NAME_WIDTH + min(max(figure * scale, 1), BAR_WIDTH)
                      for figure in (min(figures), median, max(figures)))
    is_cut = median * scale > BAR_WIDTH + 1
    return [_text(NAME_WIDTH - 8, y + 4, name, is_ours, "end"),
            f'<path class="{"ours" if is_ours else "theirs"}" '
            f'd="M{NAME_WIDTH} {y - 6}H{end:.1f}l{7 * is_cut} 6l{-7 * is_cut} 6H{NAME_WIDTH}z"/>',
            f'<path class="range" d="M{low:.1f} {y}H{high:.1f}"/>',
            _text(NAME_WIDTH + BAR_WIDTH + 14, y + 4, f"{number(median)} {unit}", is_ours)]


def _panel(row: Row, result: Result) -> list[str]:
    medians = {name: statistics.median(figures) for name, figures in result.figures.items()}
    targets = [statistics.median(bounds)] if (bounds := judge.allowed(row, result)) else []
    longest = min(max(map(max, result.figures.values())), LONGEST * abs(medians[LYCHGATE]))
    scale = BAR_WIDTH / max([longest, *targets])
    shapes = [_text(0, 12, row.work.replace("`", ""), is_strong=True)]
    for place, name in enumerate(sorted(medians, key=medians.get)):
        y = 12 + LINE * (place + 1)
        shapes += _bar(name, result.figures[name], row.unit, y, scale)
        if name == LYCHGATE:
            shapes += [f'<path class="target" d="M{NAME_WIDTH + bound * scale:.1f} {y - 9}v18"/>' for bound in targets]
    return shapes


def chart(results: dict[Row, Result]) -> str:
    """The panels fill two columns, each going to the one that is shorter so far."""
    bottoms, shapes = [MARGIN + 2 * LINE] * 2, [_text(MARGIN, MARGIN + 12, KEY)]
    for row, result in results.items():
        if LYCHGATE in result.figures:
            column = bottoms.index(min(bottoms))
            shapes += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {bottoms[column]})">',
                       *_panel(row, result), "</g>"]
            bottoms[column] += LINE * (len(result.figures) + 2)
    width, height = 2 * PANEL_WIDTH + MARGIN, max(bottoms)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        "<title>lychgate beside its peers</title>", f"<style>{STYLE}</style>",
        '<rect class="ground" width="100%" height="100%" rx="6"/>', *shapes, "</svg>\n"])
