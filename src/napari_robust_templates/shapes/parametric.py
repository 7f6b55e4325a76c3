"""Templates whose own parameters are fitted before the outline is: superquadrics and tubes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from ..core.errors import Array, InputError, finite_array, positive_per_axis
from .forms import Form, on_cells
from .meshing import distances_along
from .superquadric import MOST_TAPER, SQUARENESS_RANGE, SuperquadricForm
from .template import Pose, Shape, Template, rotation_matrix
from .tube import TubeForm
from .unclosed import checked_ends

MOST_PATH_POINTS = 1000
MOST_ELONGATION = 50


class Parameter(NamedTuple):
    """A row of a fit's table."""

    name: str
    values: Array  # for each outline
    is_length: bool  # otherwise it has no unit


@dataclass(frozen=True, eq=False)
class FormShape(Shape):
    """A form about the origin, with a `unit` of 1. So a tube encloses more than the unit ball."""

    form: Form = field(kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class ParametricTemplate[F: Form](Template):
    shape: FormShape

    @classmethod
    def of(cls, form: F) -> Self:
        eye = np.eye(len(form.middle))
        if fault := form.fault():
            raise InputError(f"path and radii: the {cls.__name__.lower()} {fault}.")
        own, (vertices, cells) = form.mapped(eye / form.unit, -form.middle / form.unit), form.mesh()
        shape = FormShape((vertices - form.middle) / form.unit, cells, form=own)
        return cls(shape, Pose(form.middle, form.unit * eye))

    @cached_property
    def form(self) -> F:
        """In world coordinates."""
        return cast(F, self.shape.form.mapped(self.pose.matrix, self.pose.centre))

    def moved(self, centre: Any = None, scale: Any = 1.0, rotation: Any = None) -> Self:
        pose = super().moved(centre, scale, rotation).pose
        return self.with_form(cast(F, self.shape.form.mapped(pose.matrix, pose.centre)))

    def with_form(self, form: F) -> Self:
        made = self.of(form)
        return replace(self, shape=made.shape, pose=made.pose)

    def parameters(self, outlines: Array) -> list[Parameter]:
        """Of (draws, n, ndim) outlines from the fit whose template this is."""
        return self._parameters(self._through(outlines.mean(0)).nearest_to_each(outlines))

    def _parameters(self, forms: list[F]) -> list[Parameter]:
        raise NotImplementedError

    def _through(self, vertices: Any) -> F:
        points = finite_array(vertices, "vertices")
        if points.shape[1:] != (self.ndim,) or len(points) < 16:
            raise InputError(f"vertices must be one outline, (n, {self.ndim}); got shape {points.shape}.")
        return self.form.fitted(on_cells(points))


@dataclass(frozen=True, eq=False, repr=False)
class Superquadric(ParametricTemplate[SuperquadricForm]):
    """See `Template.superquadric`. Each `..._of` measures the superquadric nearest to one outline."""

    @property
    def radii(self) -> Array:
        return self.form.radii

    @property
    def rotation(self) -> Array:
        """A matrix whose columns are the axes."""
        return self.form.rotation

    @property
    def squareness(self) -> float | Array:
        """The exponent; in 3-D, those of the profile and of the cross-section."""
        return _one_or_two(self.form.squareness)

    @property
    def taper(self) -> float:
        return self.form.taper

    def radii_of(self, vertices: Any) -> Array:
        return self._through(vertices).radii

    def squareness_of(self, vertices: Any) -> float | Array:
        return _one_or_two(self._through(vertices).squareness)

    def taper_of(self, vertices: Any) -> float:
        return self._through(vertices).taper

    def _parameters(self, forms: list[SuperquadricForm]) -> list[Parameter]:
        names = ["squareness"] if self.ndim == 2 else ["profile_squareness", "section_squareness"]
        powers, radii = np.array([f.squareness for f in forms]).T, np.array([f.radii for f in forms]).T
        return [
            *(Parameter(name, values, False) for name, values in zip(names, powers, strict=True)),
            *(Parameter(f"radius_{axis}", values, True) for axis, values in enumerate(radii, 1)),
            Parameter("taper", np.array([form.taper for form in forms]), False),
        ]

    def __repr__(self) -> str:
        radii, squareness = (", ".join(f"{v:.4g}" for v in a) for a in (self.radii, self.form.squareness))
        shape = f"radii ({radii}), squareness ({squareness}), taper {self.taper:.2f}"
        return f"<Superquadric: {shape} at {self.centre.round(4).tolist()}>"


@dataclass(frozen=True, eq=False, repr=False)
class Tube(ParametricTemplate[TubeForm]):
    """See `Template.tube`. Each `..._of` measures the tube nearest to one outline."""

    ends: tuple[str, str] = ("free", "free")

    @property
    def path(self) -> Array:
        """(k, ndim) points on the centre line. The first and last are the middles of the caps."""
        return self.form.path

    @property
    def radii(self) -> Array:
        """(k,) at the path's points."""
        return self.form.radii

    @property
    def positions(self) -> Array:
        """(k,) how far along the tube the path's points lie, from its first tip."""
        return self.form.positions

    @property
    def length(self) -> float:
        """Along the centre line, from tip to tip. At a fixed end, the cap does not count."""
        return self._length(self.form)

    def _length(self, form: TubeForm) -> float:
        """Of a form near this one, which is cut where this one's fixed ends are."""
        if "fixed" not in self.ends:
            return form.length
        length = form.span
        for end, row, (centre, radius, outwards) in zip(self.ends, (0, -1), form.tips, strict=True):
            length += (self.path[row] - centre) @ outwards if end == "fixed" else radius
        return float(length)

    def length_of(self, vertices: Any) -> float:
        """For a draw from the fit whose template this is.

        Noise lengthens a line, the fit's by as much as a draw's over the fit's. Mirroring the draw in the
        fit takes that off, where measuring it directly would add it twice.
        """
        return self._mirrored_length(self._through(vertices))

    def _mirrored_length(self, draw: TubeForm) -> float:
        return 2 * self.length - self._length(TubeForm(2 * self.path - draw.path, self.radii**2 / draw.radii))

    def _parameters(self, forms: list[TubeForm]) -> list[Parameter]:
        return [
            Parameter("length", np.array([self._mirrored_length(form) for form in forms]), True),
            Parameter("radius", np.array([form.unit for form in forms]), True),
        ]

    def radii_of(self, vertices: Any) -> Array:
        return self._through(vertices).radii

    def radius_of(self, vertices: Any) -> float:
        """The mean along the centre line, as `radius` is."""
        return self._through(vertices).unit

    def __repr__(self) -> str:
        radii = f"radius {self.radii.min():.4g} to {self.radii.max():.4g}"
        return f"<Tube: {self.ndim}-D, length {self.length:.4g}, {radii}>"


def superquadric(centre: Any, radii: Any, squareness: Any, rotation: Any, taper: Any) -> Superquadric:
    middle = finite_array(centre, "centre")
    if middle.shape not in ((2,), (3,)):
        raise InputError(f"centre must have 2 or 3 coordinates; got {centre!r}.")
    ndim, (least, most) = len(middle), SQUARENESS_RANGE
    sizes = positive_per_axis(radii, ndim, "radii")
    if sizes.max() > MOST_ELONGATION * sizes.min():
        raise InputError(f"radii may differ by a factor of {MOST_ELONGATION} at most; got {radii!r}.")
    powers, slope = finite_array(squareness, "squareness"), finite_array(taper, "taper")
    if powers.shape not in ((), (ndim - 1,)) or powers.min() < least or powers.max() > most:
        raise InputError(
            f"squareness must be one number{' or two' * (ndim == 3)} from {least:g} (a diamond) through 2 "
            f"(round) to {most:g} (a box); got {squareness!r}."
        )
    if slope.ndim or abs(slope) > MOST_TAPER:
        raise InputError(f"taper must be one number from {-MOST_TAPER} to {MOST_TAPER}; got {taper!r}.")
    left, _, right = np.linalg.svd(rotation_matrix(rotation, ndim))  # a typed matrix is only nearly square
    form = SuperquadricForm(middle, left @ right, sizes, powers * np.ones(ndim - 1), float(slope))
    return Superquadric.of(form)


def tube(path: Any, radii: Any, ends: Any) -> Tube:
    points, sizes = finite_array(path, "path"), finite_array(radii, "radii")
    if points.shape[1:] not in ((2,), (3,)) or not 2 <= len(points) <= MOST_PATH_POINTS:
        raise InputError(
            f"path must be 2 to {MOST_PATH_POINTS:,} points of 2 or 3 coordinates; got shape {points.shape}."
        )
    if sizes.shape not in ((), (len(points),)):
        raise InputError(
            f"radii must be one number, or one for each of the path's {len(points)} points; "
            f"got shape {sizes.shape}."
        )
    if sizes.min() <= 0:
        raise InputError(f"radii must be greater than zero; got {sizes.min():g}.")
    sizes = sizes * np.ones(len(points))
    # A double click, or a path traced pixel by pixel, has kinks far finer than a tube can follow.
    along, kept = distances_along(points), [0]
    if along[-1] < 0.01 * sizes.max():
        raise InputError("path has no length beside its radii; use Template.circle or Template.sphere.")
    for k in range(1, len(points) - 1):
        if min(along[k] - along[kept[-1]], along[-1] - along[k]) >= 1.5 * min(sizes[k], sizes.mean()):
            kept.append(k)
    kept.append(len(points) - 1)
    if not np.diff(distances_along(points[kept])).min() > 1e-3 * sizes.min():
        raise InputError("path doubles back on itself; click from one end of the tube to the other.")
    return replace(Tube.of(TubeForm(points[kept], sizes[kept])), ends=checked_ends(ends))


def _one_or_two(values: Array) -> float | Array:
    return float(values[0]) if len(values) == 1 else values
