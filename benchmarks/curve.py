"""Draws keep rate against true gain."""

from statistics import fmean

# Told apart by their dashes as well as their colours.
STYLES = (("#128a66", "none"), ("#c2571a", "8 5"), ("#5a67b8", "2 4"))


def x(gain):
    return 60 + (gain + 5) * 36


def y(share):
    return round(270 - share * 220, 1)


def text(across, down, words, anchor="middle"):
    return f'<text x="{across}" y="{down}" text-anchor="{anchor}">{words}</text>'


def drawing(kept):
    """`kept` has, for each tool and each gain in percent, whether each try was kept."""
    parts = ['<rect width="640" height="320" rx="12" fill="#fff"/>', text(330, 310, "true gain")]
    for share in (0, 0.5, 1):
        parts += [f'<path d="M60 {y(share)}H600" stroke="#ddd"/>', text(52, y(share) + 4, f"{share:.0%}", "end")]
    parts += [text(x(gain), 290, f"{gain}%") for gain in next(iter(kept.values()))] + [text(52, 28, "kept", "end")]
    for number, ((name, found), (colour, dashes)) in enumerate(zip(kept.items(), STYLES, strict=False)):
        points, left = [(x(gain), y(fmean(tries))) for gain, tries in found.items()], 90 + 170 * number
        line = f"M{left} 24h30M" + "L".join(f"{a} {b}" for a, b in points)
        parts.append(f'<path d="{line}" fill="none" stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}"/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3.5" fill="{colour}"/>' for a, b in points]
        parts.append(text(left + 36, 28, name, "start"))
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 320" width="640" font-family="sans-serif" '
    return "\n".join([head + 'font-size="13" fill="#222">', *parts, "</svg>\n"])
