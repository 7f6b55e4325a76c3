"""Six kinds of simulated object, each with a few nonlinear modes of shape and small smooth bumps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.rotations import plane_turn
from .drawing import Canvas, blended, heading, painted


class Specimen(NamedTuple):
    light: Array  # before the camera; contrasts are of order 1
    walls: tuple[Array, ...]  # signed distances, innermost first; wall k encloses label k + 1
    landmarks: Array | None


class Kind(NamedTuple):
    draw: Callable[[Canvas], Specimen]
    shape: tuple[int, ...]  # of the smallest image
    spacing: tuple[float, ...]
    blur: float
    noise: float


def _worm(canvas: Canvas) -> Specimen:
    rng, (c_bend, s_bend, length, girth) = canvas.rng, canvas.modes(4)
    along = np.linspace(0, 1, 25)
    angle = rng.uniform(0, 2 * np.pi) + (1.0 + 0.9 * c_bend) * (along - 0.5)
    angle += 0.5 * s_bend * np.cos(2 * np.pi * along)
    spine = np.cumsum(heading(angle), 0) * (100 + 5 * length) / 24
    radii = (1 + 0.07 * girth) * np.interp(along, (0, 0.08, 0.2, 0.45, 0.7, 1), (8, 8.3, 6, 7, 5.8, 2.8))
    spine += canvas.middle - (spine.min(0) + spine.max(0)) / 2
    body = canvas.stroke(spine, radii) + 0.3 * canvas.field(5)

    light = 0.05 * canvas.field(4)
    for start in rng.uniform(0, canvas.shape, (9, 2)):
        debris = np.array([start, start + rng.normal(0, 7, 2)])
        light = painted(light, canvas.stroke(debris, rng.uniform(1.5, 4)), rng.uniform(0.4, 1.1))
    light = painted(light, body, 0.8 + 0.06 * canvas.field(2))
    light = painted(light, canvas.ball(spine[1], 3.5), 1.3)

    # Head, down one side, tail, and back up the other side.
    stations = np.array([0, 5, 10, 15, 20, 24, 20, 15, 10, 5])
    outward = angle[stations] + np.pi / 2 * np.array([2, 1, 1, 1, 1, 0, -1, -1, -1, -1])
    return Specimen(light, (body,), canvas.exits(body, spine[stations], heading(outward)))


def _hand(canvas: Canvas) -> Specimen:
    rng, (size, fan, slender) = canvas.rng, canvas.modes(3)
    tilt, scale = np.radians(rng.uniform(-20, 20)), 1 + 0.04 * size

    def placed(points: Array) -> Array:
        return np.asarray(canvas.middle + scale * (points + np.array([16, 4])) @ plane_turn(tilt))

    # From the thumb to the little finger; the fingers point up the image.
    knuckles = np.array([[13.0, -20], [-15, -20], [-19, -6], [-17, 8], [-11, 21]])
    spread = np.array([58, 17, 2, -13, -31]) * (1 + 0.1 * fan) + np.array([6, 3, 2, 2, 4]) * canvas.modes(5)
    pointing = heading(np.pi + np.radians(spread))
    lengths = np.array([33, 42, 47, 42, 33]) * (1 + 0.04 * slender + 0.015 * canvas.modes(5))
    widths = np.array([6.4, 5, 5.1, 4.9, 4.5]) * scale * (1 - 0.03 * slender)
    tips = knuckles + lengths[:, None] * pointing
    palm = np.array([[-9.0, -12], [-7, 12], [25, 5], [25, -6], [-9, -12], [10, 2]])
    hand = canvas.stroke(placed(palm), 14 * scale)
    for knuckle, tip, width in zip(knuckles, tips, widths, strict=True):
        finger = canvas.stroke(placed(np.array([knuckle, tip])), width * np.array([1.05, 0.85]))
        hand = blended(hand, finger, 2)
    hand += 0.25 * canvas.field(5)

    # Wrist, tips and the valleys between them in turn, and wrist again.
    starts, directions = np.zeros((11, 2)), np.zeros((11, 2))
    starts[[0, 10]], directions[[0, 10]] = palm[[3, 2]], [(1, -1), (1, 1)]
    starts[1:10:2], directions[1:10:2] = tips, pointing
    starts[2:10:2], directions[2:10:2] = (knuckles[1:] + knuckles[:-1]) / 2, pointing[1:] + pointing[:-1]
    starts[2] = (6, -18)
    landmarks = canvas.exits(hand, placed(starts), directions @ plane_turn(tilt))
    light = painted(0.1 * canvas.field(6), hand, 0.75 - 0.03 * hand.clip(-8) + 0.05 * canvas.field(3))
    return Specimen(light, (hand,), landmarks)


def _heart(canvas: Canvas) -> Specimen:
    rng, (size, squeeze, oval, septum) = canvas.rng, canvas.modes(4)
    radius, angle = canvas.polar()
    tilt = np.radians(rng.uniform(-15, 15))
    angle = angle - tilt

    def around(degrees: float, width: float) -> Array:
        return np.asarray(np.exp((np.cos(angle - np.radians(degrees)) - 1) / np.radians(width) ** 2))

    def at(degrees: float, reach: float) -> Array:
        return np.asarray(canvas.middle + reach * heading(np.radians(degrees) + tilt))

    # The wall keeps its area as the cavity contracts.
    bore = (19 + 1.2 * size) * (1 - 0.08 * squeeze)
    inner = bore * (1 + (0.05 + 0.03 * oval) * np.cos(2 * angle) - 0.06 * around(-90, 30))
    outer = np.sqrt(inner**2 + (330 + 35 * size) * (1 + (0.15 + 0.1 * septum) * around(-90, 45)))
    cavity, wall = radius - inner + 0.35 * canvas.field(5), radius - outer + 0.35 * canvas.field(6)

    light = 0.45 + 0.08 * canvas.field(5)
    light = painted(light, canvas.ball(at(100, 38), 36), 0.05)  # lung
    light = painted(light, canvas.ball(at(-90, bore + 3), 25), 0.85)  # the right ventricle
    # A dim layer outside the free wall, and then bright fat, whose edge is stronger than the wall's.
    gap, sector = rng.uniform(3, 4.5), 8 * (0.5 - around(rng.uniform(30, 50), 32))
    light = painted(light, np.maximum(wall - gap, sector), 0.15)
    light = painted(light, np.maximum(abs(wall - gap - 2.5) - 2.5, sector), 1.1)
    light = painted(painted(light, wall, 0.35), cavity, 1 + 0.04 * canvas.field(4))
    for degrees in np.array([35, 135]) + rng.normal(0, 8, 2):
        light = painted(
            light, canvas.ball(at(degrees, bore - rng.uniform(2.5, 5)), rng.uniform(3, 4.2)), 0.35
        )
    return Specimen(light, (cavity, wall), None)


def _textured(canvas: Canvas) -> Specimen:
    size, oval, lobes, twist = canvas.modes(4)
    radius, angle = canvas.polar()
    angle = angle - np.radians(canvas.rng.uniform(-20, 20))
    waves = (0.16 + 0.04 * oval) * np.cos(2 * angle) + (0.09 + 0.03 * lobes) * np.cos(3 * angle + 0.3 * twist)
    blob = radius - (28 + 1.5 * size) * np.exp(waves) + 0.4 * canvas.field(5)
    grains = (0.4 * canvas.field(0.8), 0.2 * canvas.field(2.5))
    fine, coarse = (g - g[side].mean() for g, side in zip(grains, (blob < 0, blob >= 0), strict=True))
    return Specimen(0.6 + painted(coarse, blob, fine), (blob,), None)


def _leaf(canvas: Canvas) -> Specimen:
    rng, (size, bend, broad, sweep) = canvas.rng, canvas.modes(4)
    tilt, curl = np.radians(rng.uniform(-20, 20)), (0.35 + 0.2 * bend) / 100

    def placed(points: Array) -> Array:
        """From (along, across) a straight midrib of unit length."""
        along, across = (points - (0.5, 0)).T * (108 + 4 * size)
        chord = (along * np.sinc(curl * along / (2 * np.pi)))[:, None] * heading(curl * along / 2)
        across = across * (1 + 0.07 * broad)
        bent = chord + across[:, None] * heading(curl * along + np.pi / 2)
        return np.asarray(canvas.middle + bent @ plane_turn(np.pi / 2 + tilt))

    along = np.linspace(0, 1, 15)
    midrib = np.stack([along, 0 * along], 1)
    # Veins alternate, starting on one side, so that the leaf differs from its mirror image.
    forks = np.array([[0.14, 0], [0.29, 0], [0.46, 0], [0.63, 0]])
    forks[:, 0] += 0.012 * canvas.modes(4)
    ends = forks + np.array([[0.17, 0.21], [0.2, -0.19], [0.2, 0.17], [0.15, -0.11]])
    ends += 0.006 * canvas.modes(8).reshape(4, 2) + (0.015 * sweep, 0)
    half_width = np.interp(along, (0, 0.15, 0.35, 0.55, 0.8, 1), (3, 18, 26, 25, 15, 3)) * (1 + 0.07 * broad)
    blade = canvas.stroke(
        placed(midrib + np.outer(half_width / 1200, (0, 1))), half_width * (1 + 0.04 * size)
    )

    light = painted(1 + 0.06 * canvas.field(5), blade + 0.4 * canvas.field(5), 0.65 + 0.05 * canvas.field(2))
    light = painted(light, canvas.stroke(placed(midrib), 1.8 - 0.9 * along), 0.05)
    for fork, end in zip(forks, ends, strict=True):
        share = np.linspace(0, 1, 5)[:, None]
        vein = placed(fork + (end - fork) * share ** np.array([1.3, 1]))
        light = painted(light, canvas.stroke(vein, 0.9), 0.15)
    for speck in rng.uniform(0, canvas.shape, (8, 2)):
        light = painted(light, canvas.ball(speck, rng.uniform(1, 2.2)), 0.2)
    return Specimen(light, (), placed(np.vstack([midrib[:1], forks, midrib[-1:], ends])))


def _bean(canvas: Canvas) -> Specimen:
    from scipy.spatial.transform import Rotation

    rng, (size, bend, twist, taper) = canvas.rng, canvas.modes(4)
    axis = rng.standard_normal(3)
    frame = Rotation.from_rotvec(np.radians(rng.uniform(0, 15)) * axis / np.linalg.norm(axis)).as_matrix()
    # An arc in one plane and an S in the other make a piece of a helix, which is chiral.
    along = np.linspace(-1, 1, 9)
    arc, wave = (9 + 1.3 * bend) * (along**2 - 0.5), (4 + 0.8 * twist) * np.sin(2.2 * along)
    spine = canvas.middle + (1 + 0.035 * size) * np.stack([arc, 1.5 + 16 * along, wave], 1) @ frame
    radii = (1 + 0.04 * size) * (6.2 - (1.9 + 0.25 * taper) * along + 0.5 * along**2)
    body = canvas.stroke(spine, radii) + 0.3 * canvas.field(4)

    light = 0.85 + 0.07 * canvas.field(3)
    fluid = spine[3::2] + (radii[3::2, None] + 1) * frame[0]
    light = painted(light, canvas.stroke(fluid, rng.uniform(2, 3.2)), 0.1)
    light = painted(light, canvas.stroke(spine[::4] - 15 * frame[0] + rng.normal(0, 1, 3), 4), 0.45)
    # This neighbour touches the head and has nearly its level, so the image shows little edge there.
    light = painted(light, canvas.ball(spine[0] - 12 * frame[2] + rng.normal(0, 0.7, 3), 6), 0.55)
    light = painted(light, body, 0.45 + 0.03 * canvas.field(2))

    directions = np.array(
        [spine[0] - spine[1], spine[-1] - spine[-2], -frame[0], frame[0], frame[2], -frame[2]]
    )
    return Specimen(light, (body,), canvas.exits(body, spine[[0, 8, 4, 4, 2, 6]], directions))


KINDS = {
    "worm": Kind(_worm, (144, 144), (1.0, 1.0), 1.0, 0.1),
    "hand": Kind(_hand, (144, 144), (1.0, 1.0), 0.9, 0.08),
    "heart": Kind(_heart, (96, 104), (1.0, 1.0), 0.8, 0.05),
    "textured": Kind(_textured, (100, 96), (1.0, 1.0), 0.4, 0.05),
    "leaf": Kind(_leaf, (104, 144), (1.0, 1.0), 0.8, 0.07),
    "bean": Kind(_bean, (34, 58, 38), (1.25, 1.0, 0.9), 0.7, 0.05),
}
