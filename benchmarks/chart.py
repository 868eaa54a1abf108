"""Figures as a bar chart in SVG: a group for each name, with a bar for stream-nb and one for each peer."""

from html import escape
from itertools import groupby

WIDTH, LEFT, LONGEST_BAR, ROW = 680, 185, 400, 24


def chart(figures):
    parts, y, most = [], 6, max(max(figure.ours, figure.theirs) for figure in figures)
    for name, group in groupby(figures, lambda figure: figure.name):
        group = list(group)
        y += ROW
        parts.append(f'<text x="12" y="{y - 4}" font-weight="600">{escape(name)}: {group[0].unit}</text>')
        for who, value in [("stream-nb", group[0].ours), *((each.peer, each.theirs) for each in group)]:
            length, colour = value / most * LONGEST_BAR, "#2563eb" if who == "stream-nb" else "#a3aab5"
            parts += [
                f'<text x="{LEFT - 8}" y="{y + 17}" text-anchor="end">{escape(who)}</text>',
                f'<rect x="{LEFT}" y="{y + 4}" width="{length:.1f}" height="{ROW - 7}" fill="{colour}"/>',
                f'<text x="{LEFT + length + 6:.1f}" y="{y + 17}">{value:,.0f}</text>',
            ]
            y += ROW
        y += 8
    frame = f'width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13" fill="#1f2937"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *parts, "</svg>\n"])
