"""The table of ratios, in Markdown so that it can go into the manual as it is."""

_HEADINGS = ("Row", "markovx", "Peers", "Reference", "Targets")


def table(rows):
    """Return the lines of the table, given `Row.figures` by the name of each row."""
    cells = [_HEADINGS, *(_cells(name, **figures) for name, figures in rows.items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells]
    met = [target["met"] for figures in rows.values() for target in figures["targets"]]
    return [*lines, "", f"{sum(met)} of {len(met)} targets met."]


def _cells(name, unit, ours, peers, reference, targets):
    return (
        name,
        f"{_time(ours)}/{unit}" if ours else "",
        ", ".join(f"{peer} {_time(peers[peer])}" for peer in sorted(peers, key=peers.get)),
        f"{reference / ours:,.0f}x" if reference else "",
        "; ".join(f"{'met' if each['met'] else 'MISSED'}: {each['text']}" for each in targets),
    )


def _time(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("us", 1e-6):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
