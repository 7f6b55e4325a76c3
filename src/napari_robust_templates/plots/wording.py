"""Measurements as people write them."""

import math
from typing import Any

_SYMBOLS = {"micrometer": "µm", "nanometer": "nm", "millimeter": "mm", "meter": "m", "pixel": "px", "1": ""}
_POWERS = {"2": "²", "3": "³", "-1": "⁻¹"}


def unit_symbol(unit: str) -> str:
    """µm² for micrometer^2."""
    name, _, power = unit.partition("^")
    return _SYMBOLS.get(name, name) + _POWERS.get(power, power and f"^{power}")


def rounded(row: Any) -> tuple[str, str, str]:
    """A table row's estimate, low and high, with the digits that its interval warrants."""
    width = row["high"] - row["low"]
    values = row["estimate"], row["low"], row["high"]
    if not 1e-9 < width < 1e9:
        estimate, low, high = (f"{value:.5g}" for value in values)
    else:
        estimate, low, high = (f"{value:.{max(1 - math.floor(math.log10(width)), 0)}f}" for value in values)
    return estimate, low, high


def place_name(place: dict[str, int]) -> str:
    """As in "frame 18, slice 3" or "axis 0 = 18"."""
    return ", ".join(f"{k.replace('_', ' ')} = {i}" if "_" in k else f"{k} {i}" for k, i in place.items())


def headline(table: Any, place: dict[str, int] | None = None) -> str:
    """A table's first measurement, as in "Area 142.4 µm² (95%: 141.4 to 143.5)"."""
    row = table.iloc[0]
    estimate, low, high = rounded(row)
    name = str(row.name).replace("_", " ").capitalize()
    if not row.get("supported", True):
        return f"{name} is unsupported: the tags are lost there."
    where = f"\nFitted at {place_name(place)}." if place else ""
    interval = "" if math.isnan(row["level"]) else f" ({100 * row['level']:g}%: {low} to {high})"
    return f"{name} {estimate} {unit_symbol(row['unit'])}".rstrip() + interval + where
