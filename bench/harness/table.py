"""The table that ends a run, with a line for each row and every contestant's time."""

_HEADINGS = ("Row", "markovx", "Peers", "Reference", "Limit", "Targets")
_UNITS = ("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)


def table(rows):
    """Return the lines of the table, given `Row.figures` by the name of each row."""
    cells = [_HEADINGS, *(_cells(name, **figures) for name, figures in rows.items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    met = [target["met"] for figures in rows.values() for target in figures["targets"]]
    return [*lines, "", f"{met.count(True)} of {len(met) - met.count(None)} targets met."]


def _cells(name, unit, ours, peers, reference, resource, share, targets):
    return (
        name,
        f"{duration(ours)}/{unit}" if ours else "",
        ", ".join(f"{peer} {duration(peers[peer])}" for peer in sorted(peers, key=peers.get)),
        f"{reference / ours:,.0f}x" if reference else "",
        f"{share:.0%} of {resource}" if share else "",
        "; ".join(_verdict(**target) for target in targets),
    )


def _verdict(value, what, goal, met):
    if met is None:
        return what
    found = what if value is None else number(value) + what
    return f"{'met' if met else 'MISSED'}: {found}" + (f" ({goal})" if goal else "")


def number(value):
    """Return `value` to three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds):
    """Return `seconds` in the unit that suits them."""
    unit, size = next((each for each in _UNITS if seconds >= 0.9995 * each[1]), _UNITS[-1])
    return f"{number(seconds / size)} {unit}"
