"""Move images towards the rest of their group, one sweep at a time."""

from collections.abc import Callable, Generator, Sequence
from itertools import batched

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts
from . import bending
from .families import Shapes
from .gaps import known_mean
from .lattice import Lattice, Sampling, along_axes
from .members import Frame, Member
from .objectives import Coder, Objective
from .options import GroupOptions
from .poses import affine_step, centre_of_edges, within_limits
from .reading import forces, level, placed, read, reduced
from .subspace import Subspace

# Nats for each sample and unit of squared strain; and the share of that for curvature over one step.
_CHARGE, _CURVATURE = 2.0, 0.1
_SHARED_DISCOUNT = 0.5  # the most by which a bend is cheaper for being one of the group's modes
_MOMENTUM, _AFFINE_GAIN, _ROUNDS = 0.6, 1.5, 8
_STRUCTURED, _MOST_STIFFENING = 0.6, 8.0  # the correlation of neighbouring residuals; and a factor
_BATCH = 2**21  # samples between two pauses


class Solver:
    """The first `fixed` members lie in the frame already.

    With none, the mean warp is kept at the identity.
    """

    def __init__(
        self, members: Sequence[Member], frame: Frame, options: GroupOptions, fixed: int = 0
    ) -> None:
        self.members, self.frame, self.options, self.fixed = members, frame, options, fixed
        count, ndim = len(members), frame.ndim
        self.affines, self.lattice = (
            np.zeros((count, ndim, ndim + 1)),
            Lattice.over(frame, frame.extents.max()),
        )
        self.bends = np.zeros((count, ndim, *self.lattice.shape), np.float32)
        self._texture_modes, self._shape_modes = Subspace(count), Subspace(count)
        self._table, self._rng = options.rho.table().rows[:, 2].astype(np.float32), np.random.default_rng(0)
        self.sampling = Sampling(frame, 1)

    def _each[T](self, work: Callable[[int], T], first: int = 0) -> Generator[None, None, list[T]]:
        done, size = [], max(_BATCH // int(np.prod(self.sampling.shape)), 2)
        for numbers in batched(range(first, len(self.members)), size, strict=False):
            done += each_in_parts(work, numbers)
            yield
        return done

    def enter(self, size: float, step: float) -> Generator[None]:
        """A level whose samples are `size` apart, and whose lattice has this `step`."""
        self.sampling, lattice = Sampling(self.frame, size), Lattice.over(self.frame, step)
        self.bends, self.lattice = self.lattice.refined(self.bends, lattice), lattice
        self._images = yield from self._each(
            lambda k: reduced(self.members[k].counted, *placed(self.members[k], self.frame), self.sampling)
        )
        self._up = lattice.matrices(self.sampling.axes)
        self._down = tuple(np.ascontiguousarray(matrix.T) for matrix in self._up)
        charge = (
            _CHARGE
            * self.options.prior.stiffness
            * np.prod((lattice.steps / self.sampling.steps)[-lattice.ndim :])
        )
        self.weights = (charge * np.array([1, _CURVATURE * step**2])).astype(np.float32)
        self._velocity, self._fresh = np.zeros_like(self.bends), True
        self._trust = np.ones((len(self.members), np.prod(self.sampling.shape)), np.float32)
        self.mean: Array = yield from self._plain_mean()
        self._spread = float(self.mean.std())

    def _read(self, number: int, with_slopes: bool = True) -> tuple[Array, Array]:
        field = along_axes(self.bends[number] + self.lattice.linear(self.affines[number]), self._up)
        values, slopes = read(self._images[number], self.sampling, field, with_slopes)
        return values.ravel(), slopes.reshape(len(slopes), values.size)

    def _plain_mean(self) -> Generator[None, None, Array]:
        mean = known_mean(np.array((yield from self._each(lambda k: self._read(k, False)[0]))))
        known = np.isfinite(mean)
        return np.where(known, mean, np.median(mean[known]) if known.any() else 0).astype(np.float32)

    def start(self) -> Generator[None]:
        """With the images' middles together, or the centres of their edges: whichever makes them
        more alike.
        """
        centres = np.array([centre_of_edges(image, self.frame.ndim) for image in self._images])
        shifts = centres - centres[: self.fixed or None].mean(0)
        shifts[: self.fixed], scores = 0, []
        for own in (0 * shifts, shifts):
            self.affines[..., -1] = own
            values = np.array((yield from self._each(lambda k: self._read(k, False)[0])))
            values = np.nan_to_num(values - np.nansum(values, 1, keepdims=True) / values.shape[1])
            values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-20
            scores.append(((values[self.fixed :] @ values[:: len(values) // 16 + 1].T) ** 2).sum())
        self.affines[..., -1] = shifts * (scores[1] > scores[0])
        self.mean = yield from self._plain_mean()
        self._spread = float(self.mean.std())

    def _texture(
        self, number: int, objective: Objective, with_slopes: bool = True
    ) -> tuple[Array, Array, float]:
        """With no gaps, and on the group's scale; its slopes; and the gain that put it there."""
        values, slopes = self._read(number, with_slopes)
        if objective.one_modality:
            return values, slopes, level(values, self.mean, self._trust[number])[0]
        gaps = np.isnan(values)
        values[gaps] = _usual(values, gaps)
        return values, slopes, 1.0

    def _tempered(self, number: int, texture: Array, objective: Objective) -> Array:
        """As the other images see it: drawn to the mean where it is not trusted, so that a lesion
        bends no other.
        """
        return (
            self.mean + np.minimum(self._trust[number], 1) * (texture - self.mean)
            if objective.one_modality
            else texture
        )

    def sweep(self, objective: Objective, affine: bool) -> Generator[None, None, float]:
        """Move each image once. Returns the cost before that, for a sample."""
        self.mean = (self.mean - self.mean.mean()) * np.float32(self._spread / (self.mean.std() + 1e-20))
        seen = yield from self._each(lambda k: self._texture(k, objective))
        tempered = np.array((yield from self._each(lambda k: self._tempered(k, seen[k][0], objective))))
        busy = np.sqrt(
            sum(np.einsum("ij,ij->j", slopes, slopes) for _, slopes, _ in seen[:: len(seen) // 16 + 1])
        )
        coder = objective.coder(
            tempered, np.minimum(busy, busy.mean()) + 1e-12, self.sampling.shape, self._texture_modes
        )
        if self._fresh and not affine and objective.one_modality and self.sampling.stride.max() == 1:
            self.weights *= _stiffening(seen[:: len(seen) // 8 + 1], coder.mean, self.sampling.shape)
        self._fresh = False
        pushes = None if affine else self._pushes(objective)
        shapes, before = self.options.prior.shapes(self.lattice, self._rng), self.bends.copy()

        def move(number: int) -> None:
            self._move(number, coder, *seen[number], None if pushes is None else pushes[number], shapes)

        if self.options.order == "joint":
            yield from self._each(move, self.fixed)
        else:
            for number in range(self.fixed, len(seen)):
                move(number)
                moved = self._tempered(number, self._texture(number, objective, False)[0], objective)
                coder.change(number, moved - tempered[number])
                yield
        self.mean = coder.mean
        if not self.fixed:
            self.affines -= self.affines.mean(0)
            self.bends -= self.bends.mean(0)
        if affine:
            self.affines = within_limits(self.affines)
        else:
            yield from self._each(self.unfold, self.fixed)
            self._velocity = np.subtract(self.bends, before, out=before)
        return float(coder.costs[self.fixed :].mean())

    def _move(
        self,
        number: int,
        coder: Coder,
        texture: Array,
        slopes: Array,
        gain: float,
        push: Array | None,
        shapes: Shapes,
    ) -> None:
        gradient, curvature = coder.derivatives(number, texture)
        curvatures = np.full(gradient.shape, curvature, np.float32)
        felt = forces(gradient, curvatures, gain, self._table, slopes, self._trust[number])
        felt, ndim = along_axes(felt.reshape(-1, *self.sampling.shape), self._down), self.lattice.ndim
        if push is None:
            self.affines[number] += _AFFINE_GAIN * affine_step(
                felt, self.lattice, self.affines[number], len(texture)
            )
        else:
            arguments = np.ascontiguousarray(felt[ndim:]), self.lattice.rates, self.weights, *shapes, _ROUNDS
            self.bends[number] += (
                bending.solve(-felt[:ndim] - push, *arguments) + _MOMENTUM * self._velocity[number]
            )

    def _pushes(self, objective: Objective) -> Array:
        """The gradient of the charge for bending: ½ Σ log(λ + δ) over shape, if the objective has that."""
        pushes = np.array([bending.resistance(bend, self.lattice.rates, self.weights) for bend in self.bends])
        if objective.models_shape and not self.fixed:
            rows, flat = self.bends.reshape(len(pushes), -1), pushes.reshape(len(pushes), -1)
            _, energies, total = self._shape_modes.improve(rows, rows.mean(0), flat)
            usual, coordinates = (
                total / (len(rows) - 1) + 1e-20,
                self._shape_modes.coordinates.astype(np.float32),
            )
            kept = _SHARED_DISCOUNT * (1 - 2 * usual / (np.maximum(energies, usual) + usual))
            flat -= (coordinates * kept.astype(np.float32)) @ (coordinates.T @ flat)
        return pushes

    def unfold(self, number: int) -> None:
        linear, ndim = np.eye(3), self.lattice.ndim
        linear[-ndim:, -ndim:] += self.affines[number, :, :-1]
        bending.unfold(self.bends[number], linear, np.array(self.lattice.steps))


def _stiffening(seen: list[tuple[Array, Array, float]], mean: Array, shape: tuple[int, ...]) -> float:
    """A factor on the charge for bending.

    Residuals that are white are noise, which a supple warp would follow.
    """
    residuals = np.array([texture - mean for texture, _, _ in seen]).reshape(-1, *shape)
    alike = max(float((residuals[..., 1:] * residuals[..., :-1]).sum() / ((residuals**2).sum() + 1e-20)), 0.1)
    return float(np.clip((_STRUCTURED / alike) ** 10, 1, _MOST_STIFFENING))


def _usual(values: Array, gaps: Array) -> float:
    return (
        float(np.median(values[~gaps][:: len(values) // 1024 | 1])) if gaps.any() and not gaps.all() else 0.0
    )
