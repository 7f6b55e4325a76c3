"""Units of length and time, however files and layers spell them."""

from typing import Any

MICRONS = {
    "pm": 1e-6,
    "angstrom": 1e-4,
    "nm": 1e-3,
    "um": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "inch": 25400.0,
    "m": 1e6,
}
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "day": 86400.0}
_SPELLINGS = {
    "pm": ("picometer", "picometre"),
    "angstrom": ("å", "\\u00c5", "\\u212b"),
    "nm": ("nanometer", "nanometre"),
    "um": ("µm", "μm", "\\u00b5m", "\\u03bcm", "micron", "microns", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "inch": ("in", "inches"),
    "m": ("meter", "metre"),
    "ns": ("nanosecond",),
    "us": ("µs", "μs", "\\u00b5s", "usec", "microsecond"),
    "ms": ("msec", "millisecond"),
    "s": ("sec", "second", "seconds"),
    "min": ("minute", "minutes"),
    "h": ("hr", "hour", "hours"),
    "day": ("d", "days"),
}


def unit_name(spelling: Any) -> str:
    text = str(spelling).strip().lower()
    return next((unit for unit, others in _SPELLINGS.items() if text in others), text)


def length_ratio(unit: str, target: str) -> float:
    """How many of `target` make one `unit`; 1 unless both are known lengths."""
    microns = [MICRONS.get(unit_name(name)) for name in (unit, target)]
    return microns[0] / microns[1] if microns[0] and microns[1] else 1.0
