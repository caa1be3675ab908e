"""Draws cluda's speed beside the fastest peer's, as an SVG."""

from html import escape

from tables import GPU_COLUMNS, Times, speeds

# The work that is drawn, and what it is called.
LABELS = {
    "add_f32": "x + y",
    "chain_f32": "exp(-x*y) + 2*z",
    "sum_f32": "Sum",
    "transpose_f32": "Transpose",
    "scan_f32": "Scan",
    "scan_axis0_f32": "Scan down columns",
    "segmented_scan_f32": "Segmented scan",
    "filter_f32": "Filter",
    "histogram_f32": "Histogram",
    "sort_u32": "Sort",
    "sort_pairs_u32": "Sort of pairs",
    "uniform_f32": "Uniform random",
    "poisson_product_f64": "Sparse product, Poisson",
    "power_law_product_f64": "Sparse product, power law",
    "cg_jacobi_100_steps_f64": "Conjugate gradients",
}
COLOURS = ["#2f7d32", "#1565c0"]
WIDTH, LEFT, TOP, ROW, BAR = 760, 290, 64, 30, 11


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{escape(words)}</text>'


def draw(times: Times, devices: list[str], bits: int) -> str:
    """Draws the work of one size that has been timed on all the devices, and for a peer."""
    bars: dict[str, list[float]] = {}
    for work, label in LABELS.items():
        found = speeds(times.get((work, bits), {}))
        if found and all(device in found[1] for device in devices):
            peer, by_device = found
            bars[f"{label} ({peer})"] = [by_device[device] for device in devices]
    scale = (WIDTH - LEFT - 50) / max([1.0, *map(max, bars.values())])
    bottom = TOP + ROW * len(bars)

    title = f"Speed over the fastest peer's, at 2^{bits} elements. Longer is faster."
    parts = [text(12, 22, title, 'font-weight="bold"')]
    for number, (device, colour) in enumerate(zip(devices, COLOURS, strict=False)):
        name = GPU_COLUMNS.get(device, "cluda")
        parts.append(text(LEFT + 180 * number, 46, f"■ {name}", f'fill="{colour}"'))
    for number, (label, ratios) in enumerate(bars.items()):
        top = TOP + ROW * number
        parts.append(text(LEFT - 8, top + BAR + 4, label, 'text-anchor="end"'))
        for place, (ratio, colour) in enumerate(zip(ratios, COLOURS, strict=False)):
            y, width = top + (BAR + 1) * place, ratio * scale
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>'
            )
            parts.append(
                text(LEFT + max(width, scale) + 5, y + BAR - 1, f"{ratio:.2f}", 'font-size="11"')
            )
    parts.append(
        f'<path d="M{LEFT + scale:.1f} {TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>'
    )
    parts.append(text(LEFT + scale, bottom + 16, "the fastest peer", 'text-anchor="middle"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13" fill="#222">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
