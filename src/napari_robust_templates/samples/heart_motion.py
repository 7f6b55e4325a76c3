"""The shape and motion of a simulated left ventricle in one plane: a map with a closed-form inverse.

Positions are (y, x) in pixels. Bearings are in radians, anticlockwise on the screen from the +x axis.
"""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array

_SHORTENING = 0.205  # of healthy midwall at end systole
_AREA_GAIN = 0.12  # shortening through the plane pushes tissue into it
_ELONGATION = 1.9  # of the ventricle in a long-axis view
_BASE = 0.35  # how far above the centre a long-axis wall ends, in long semi-axes
_LAG, _WEAKNESS = 0.12, 0.5  # of the weak sector: in cycles, and as a share of healthy contraction


def _ramp(phase: float, start: float, stop: float) -> float:
    return float(1 - np.cos(np.pi * np.clip((phase - start) / (stop - start), 0, 1))) / 2


@dataclass(frozen=True)
class Wall:
    """Fields are Python floats, so that single-precision grids stay single."""

    centre: tuple[float, float]
    radius: float  # of the midwall
    long_axis: bool
    ripples: tuple[float, ...]  # the phases of the departures from an even ring
    thickness: float  # in radii
    weak: float  # the bearing of the weak sector
    systole: float  # the phase of end systole
    squeeze: float
    turn: float  # the midwall's rotation at end systole
    drift: tuple[float, float]

    @property
    def aspect(self) -> float:
        return _ELONGATION if self.long_axis else 1.0

    def contraction(self, phase: float, lag: float = 0.0) -> float:
        """From 0 to 1 and back: ejection, fast early filling, diastasis, then the atrial kick."""
        end = self.systole + lag
        return _ramp(phase, 0, end) - 0.8 * _ramp(phase, end, end + 0.24) - 0.2 * _ramp(phase, 0.84, 1)

    def polar(self, y: Array, x: Array) -> tuple[Array, Array]:
        """Distance and bearing from the centre, with a long-axis view squashed to a circle."""
        up, right = (self.centre[0] - y) / self.aspect, x - self.centre[1]
        return np.sqrt(up * up + right * right), np.arctan2(up, right)

    def cartesian(self, distance: Array, bearing: Array) -> tuple[Array, Array]:
        return (
            self.centre[0] - self.aspect * distance * np.sin(bearing),
            self.centre[1] + distance * np.cos(bearing),
        )

    def borders(self, bearing: Array) -> tuple[Array, Array]:
        """The first frame's endocardium and epicardium, as distances."""
        a, b, c, d = self.ripples
        middle = self.radius * (1 + 0.04 * np.cos(2 * bearing + a) + 0.015 * np.cos(3 * bearing + b))
        half = 1 + 0.12 * np.cos(bearing + c) + 0.06 * np.cos(2 * bearing + d)
        half = half * (self.radius * self.thickness / 2)
        if self.long_axis:
            half = half * (1 - 0.6 * np.sin(bearing) ** 2)  # the apex is thin, even once stretched
        return middle - half, middle + half

    def below_base(self, distance: Array, bearing: Array) -> Array:
        if not self.long_axis:
            return np.ones(distance.shape, bool)
        return np.asarray(distance * np.sin(bearing) < _BASE * self.radius)

    def contains(self, y: Array, x: Array) -> Array:
        distance, bearing = self.polar(y, x)
        inner, outer = self.borders(bearing)
        return np.asarray((distance >= inner) & (distance <= outer) & self.below_base(distance, bearing))

    def midwall(self, bearing: Array) -> Array:
        inner, outer = self.borders(bearing)
        return np.stack(self.cartesian((inner + outer) / 2, bearing), -1)

    def bearings(self, n: int) -> Array:
        """Evenly round the ring, or from the base down the left wall and up the right."""
        if not self.long_axis:
            return np.arange(n) * (2 * np.pi / n)
        spare = 0.7 * np.arcsin(_BASE)
        return np.linspace(np.pi - spare, 2 * np.pi + spare, n)

    def forward(self, y: Array, x: Array, phase: float) -> tuple[Array, Array]:
        distance, bearing = self.polar(y, x)
        offset, gain = self._squeezed(bearing, phase)
        moved = np.sqrt(np.maximum(gain * distance**2 - offset, 0))
        y, x = self.cartesian(moved, bearing + self._turned(moved, phase))
        down, right = self._shift(phase)
        return y + down, x + right

    def backward(self, y: Array, x: Array, phase: float) -> tuple[Array, Array]:
        """Where the tissue now at these places began, as `polar` gives it."""
        down, right = self._shift(phase)
        moved, bearing = self.polar(y - down, x - right)
        bearing = bearing - self._turned(moved, phase)
        offset, gain = self._squeezed(bearing, phase)
        return np.sqrt(np.maximum(moved**2 + offset, 0) / gain), bearing

    def _squeezed(self, bearing: Array, phase: float) -> tuple[Array, Array]:
        """The squared distance becomes gain × itself - offset, which conserves the wall's volume."""
        weak = np.exp(3 * (np.cos(bearing - self.weak) - 1))
        effort = (1 - weak) * self.contraction(phase) + weak * (_WEAKNESS * self.contraction(phase, _LAG))
        effort = effort * self.squeeze
        inner, outer = self.borders(bearing)
        middle = ((inner + outer) / (2 * inner)) ** 2
        cavity = (1 - _SHORTENING) ** 2 * middle - (1 + _AREA_GAIN) * (middle - 1)
        gain = 1 + _AREA_GAIN * effort
        # A power of the cavity's usual share, so that no squeeze closes it.
        return inner**2 * (gain - np.exp(effort * np.log(cavity))), gain

    def _turned(self, distance: Array, phase: float) -> Array:
        """The endocardium turns further than the epicardium."""
        across = np.tanh((distance / self.radius - 0.85) / 0.4)
        return np.asarray(self.turn * self.contraction(phase) * (1 - 0.5 * across))

    def _shift(self, phase: float) -> tuple[float, float]:
        now, later = self.contraction(phase), self.contraction(phase, _LAG)
        # Following the shortening holds the apex nearly still, so that the base descends.
        descent = 0.8 * (1 - (1 - _SHORTENING) ** (self.squeeze * now)) * self.aspect * self.radius
        return self.drift[0] * now + descent * self.long_axis, self.drift[1] * later
