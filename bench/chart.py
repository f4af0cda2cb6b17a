"""A bar chart as SVG: one small panel for each workload, each on a scale of its own."""

from __future__ import annotations

from dataclasses import dataclass
from xml.sax.saxutils import escape

PANELS_ACROSS = 3
PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH = 290, 74, 140
ROW_HEIGHT, BAR_HEIGHT = 18, 13
MARGIN, TOP = 16, 62
STYLE = (
    "text{font:12px sans-serif;fill:#333}.title{font-size:15px}.title,.strong{font-weight:bold}"
    ".note{fill:#666}.first{fill:#1a6fb5}.peer{fill:#999}"
    ".cut{fill:none;stroke:#999;stroke-dasharray:3 2}"
)


@dataclass(frozen=True)
class Bar:
    name: str
    length: float  # 0 for none
    label: str
    is_cut_short: bool = False


def text(x: float, y: float, content: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f'<text x="{x:.0f}" y="{y:.0f}"{attribute}>{escape(content)}</text>'


def panel(left: int, top: int, title: str, bars: list[Bar]) -> list[str]:
    parts = [text(left, top + BAR_HEIGHT, title, "strong")]
    longest = max(bar.length for bar in bars) or 1
    for i, bar in enumerate(bars):
        x, y = left + NAME_WIDTH, top + (i + 1) * ROW_HEIGHT + 2
        width = BAR_WIDTH * bar.length / longest
        baseline = y + BAR_HEIGHT - 2
        parts.append(text(left, baseline, bar.name))
        if width:
            kind = "cut" if bar.is_cut_short else "peer" if i else "first"
            size = f'width="{width:.1f}" height="{BAR_HEIGHT}"'
            parts.append(f'<rect x="{x}" y="{y}" {size} class="{kind}"/>')
        parts.append(
            text(x + width + 5 * bool(width), baseline, bar.label, "note" if i else "strong")
        )
    return parts


def draw(title: str, subtitle: str, panels: dict[str, list[Bar]]) -> str:
    """The first bar of each panel is the one that stands out."""
    panel_height = (max(map(len, panels.values())) + 2) * ROW_HEIGHT
    width = MARGIN + PANELS_ACROSS * PANEL_WIDTH
    height = TOP + -(-len(panels) // PANELS_ACROSS) * panel_height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(MARGIN, 26, title, "title"),
        text(MARGIN, 45, subtitle, "note"),
    ]
    for i, (name, bars) in enumerate(panels.items()):
        row, column = divmod(i, PANELS_ACROSS)
        parts.append(
            "".join(panel(MARGIN + column * PANEL_WIDTH, TOP + row * panel_height, name, bars))
        )
    return "\n".join([*parts, "</svg>\n"])
