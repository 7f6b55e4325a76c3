"""A template is a shape and a pose: vertices = shape.vertices @ pose.matrix + pose.centre."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..core.errors import Array, InputError, check_size, finite_array, positive_per_axis
from ..core.grid import Grid
from ..core.images import MOST_LOADED_VALUES, is_layer, open_image
from ..core.rotations import growth_of, plane_turn
from ..core.storage import Stored
from . import meshing
from .crossing import crosses_itself
from .measures import moments
from .mesh import ball_radius, cell_links, lift

if TYPE_CHECKING:
    from .parametric import Superquadric, Tube
    from .unclosed import LandmarkSet, OpenCurve

MOST_WALLS = 64
MOST_VERTICES = 2_000_000
_FLAT = "vertices enclose nothing: they lie on a line or in a plane."


@dataclass(frozen=True, eq=False)
class Shape(Stored):
    """Closed walls about the origin, enclosing as much as the unit ball. `round` marks that ball itself."""

    vertices: Array
    cells: Array
    round: bool = False


@dataclass(frozen=True, eq=False)
class Pose(Stored):
    centre: Array
    matrix: Array

    def __call__(self, points: Array) -> Array:
        return np.asarray(points @ self.matrix + self.centre)


def size_of(pose: Pose) -> float:
    """The factor by which it enlarges lengths: the geometric mean over directions."""
    return float(growth_of(pose.matrix))


@dataclass(frozen=True, eq=False, repr=False)
class Template(Stored):
    """Closed curves or surfaces to fit, in array-axis order and physical units."""

    shape: Shape
    pose: Pose

    free: ClassVar[bool] = False  # whether its vertices move in any direction, and keep their numbers

    @property
    def ndim(self) -> int:
        return len(self.pose.centre)

    @property
    def vertices(self) -> Array:
        return self.pose(self.shape.vertices)

    @property
    def cells(self) -> Array:
        """(m, ndim) vertex numbers: segments in 2-D, triangles in 3-D."""
        return self.shape.cells

    @property
    def centre(self) -> Array:
        return self.pose.centre

    @property
    def radius(self) -> float:
        """The radius of the disc or ball of the same size; for a tube, its mean radius."""
        return size_of(self.pose)

    def __repr__(self) -> str:
        return f"<Template: {self.ndim}-D, radius {self.radius:.4g} at {self.centre.round(4).tolist()}>"

    def moved(self, centre: Any = None, scale: Any = 1.0, rotation: Any = None) -> Template:
        """The same shape at a new centre, enlarged by `scale` and turned about its centre."""
        centre = self.centre if centre is None else _centre(centre, self.ndim)
        matrix = (
            self.pose.matrix
            * positive_per_axis(scale, self.ndim, "scale")
            @ rotation_matrix(rotation, self.ndim).T
        )
        return replace(self, pose=Pose(centre, matrix))

    @classmethod
    def circle(cls, centre: Any, radius: float) -> Template:
        """`centre` is (row, column)."""
        return cls(unit_ball(2), Pose(_centre(centre, 2), np.diag(positive_per_axis(radius, 2, "radius"))))

    @classmethod
    def sphere(cls, centre: Any, radius: float) -> Template:
        """`centre` is (z, y, x)."""
        return cls(unit_ball(3), Pose(_centre(centre, 3), np.diag(positive_per_axis(radius, 3, "radius"))))

    @classmethod
    def ellipse(cls, centre: Any, radii: Any, rotation: Any = None) -> Template:
        """`rotation` is in degrees, from the row axis towards the column axis, or a matrix."""
        return cls.circle(centre, 1).moved(scale=positive_per_axis(radii, 2, "radii"), rotation=rotation)

    @classmethod
    def ellipsoid(cls, centre: Any, radii: Any, rotation: Any = None) -> Template:
        """`rotation` is a matrix whose columns are the axes, or degrees from y towards x."""
        return cls.sphere(centre, 1).moved(scale=positive_per_axis(radii, 3, "radii"), rotation=rotation)

    @staticmethod
    def superquadric(
        centre: Any, radii: Any, squareness: Any = 4.0, rotation: Any = None, taper: float = 0.0
    ) -> "Superquadric":
        """A rounded box, cylinder or diamond, in 2-D or 3-D, whose parameters are all fitted.

        squareness: the exponent, from 1 (a diamond) through 2 (round) to 50 (a box). In 3-D there may be
            two: of the profile along the first axis, and of the cross-section.
        rotation: as for `ellipse` and `ellipsoid`.
        taper: the width is 1 + taper times the middle's at the first axis's far end.
        """
        from .parametric import superquadric

        return superquadric(centre, radii, squareness, rotation, taper)

    @staticmethod
    def tube(path: Any, radii: Any, ends: str | Sequence[str] = "free") -> "Tube":
        """A tube with round caps, whose centre line, ends and radius along it are all fitted.

        path: (k, ndim) points from one end to the other, which are joined smoothly.
        radii: one number, or one for each point.
        ends: "free" goes to the tube's tip; "fixed" cuts a longer tube at that point. Or one for each end.
        """
        from .parametric import tube

        return tube(path, radii, ends)

    @staticmethod
    def open_curve(points: Any, ends: str | Sequence[str] = "fixed") -> "OpenCurve":
        """A curve along a bright or dark line or, in 2-D, along an edge.

        points: (k, ndim) from one end to the other. The two ends are enough.
        ends: "fixed" stays where it is put; "free" slides to where the line stops. Or one for each end.
        """
        from .unclosed import open_curve

        return open_curve(points, ends)

    @staticmethod
    def from_landmarks(points: Any, names: Sequence[str] | None = None) -> "LandmarkSet":
        """(k, ndim) landmarks, each of which goes to a spot of its own. `names` label the table's rows."""
        from .unclosed import landmark_set

        return landmark_set(points, names)

    @classmethod
    def from_polygon(cls, vertices: Any, holes: Sequence[Any] = ()) -> Template:
        """From (n, 2) corners, clockwise or not, with the first repeated at the end or not."""
        walls = [_polygon(vertices, "vertices"), *(_polygon(hole, "holes") for hole in holes)]
        made = cls._from_walls(walls, "vertices: the polygon crosses or touches itself or one of its holes.")
        if not all(meshing.encloses(walls[0], hole) for hole in walls[1:]):
            raise InputError("holes must lie inside the polygon; Template.nested joins separate walls.")
        return made

    @classmethod
    def from_mesh(cls, vertices: Any, faces: Any) -> Template:
        """From a closed triangle mesh, facing in or out: (n, 3) vertices and (m, 3) vertex numbers."""
        points, cells = finite_array(vertices, "vertices"), finite_array(faces, "faces")
        if points.shape[1:] != (3,) or cells.shape[1:] != (3,) or len(cells) < 4:
            raise InputError(
                f"vertices and faces must be (n, 3) and (m, 3); got {points.shape}, {cells.shape}."
            )
        if cells.min() < 0 or cells.max() >= len(points) or (cells % 1).any():
            raise InputError(f"faces must be whole numbers from 0 to {len(points) - 1}.")
        _check_count(len(points), "vertices")
        points, merged = np.unique(points, axis=0, return_inverse=True)  # STL repeats shared corners
        cells = merged.ravel()[cells.astype(np.int64)]
        cells = cells[(cells != np.roll(cells, 1, 1)).all(1)]
        links = cell_links(cells)
        if not len(cells) or not np.array_equal(
            np.sort(links @ [len(points), 1]), np.sort(links @ [1, len(points)])
        ):
            raise InputError("faces: the surface must be closed, with its triangles wound consistently.")
        return cls._from_walls(meshing.split(points, cells), "faces: the surface crosses itself.")

    @classmethod
    def from_mask(cls, mask: Any, spacing: Any = None) -> Template:
        """The walls of the non-zero pixels of a 2-D or 3-D array or layer. Holes stay; specks do not."""
        from scipy import ndimage

        try:
            ndim = mask.ndim if is_layer(mask) else np.ndim(mask)
        except ValueError as error:
            raise InputError("mask must be a regular array; its rows differ in length.") from error
        if ndim not in (2, 3):
            raise InputError(f"mask must have 2 or 3 dimensions; it has {ndim}.")
        source = open_image(mask, ndim, spacing)
        check_size(source.grid.shape, MOST_LOADED_VALUES, "mask", "pixels", "Crop it round the object.")
        data = np.asarray(np.ma.filled(source.channels[0][0], 0))
        filled = np.nan_to_num(data) != 0 if data.dtype.kind == "f" else data.astype(bool, copy=False)
        spans = [np.flatnonzero(filled.any(tuple(set(range(ndim)) - {axis}))) for axis in range(ndim)]
        if not len(spans[0]):
            raise InputError("mask is empty: it has no non-zero pixel.")
        crop = _without_specks(np.pad(filled[tuple(slice(span[0], span[-1] + 1) for span in spans)], 2))
        # Smoothing rounds off the pixels' steps; the clip keeps each pixel on its own side.
        field = ndimage.gaussian_filter(crop.astype(np.float32), 0.8)
        field[crop & (ndimage.maximum_filter(field, 3) < 0.55)] = 0.8  # a thin sheet stays one pixel thick
        vertices, cells = meshing.level_set(np.where(crop, field.clip(0.55, 1), field.clip(0, 0.44)), 0.5)
        vertices = source.grid.to_world(vertices + [span[0] - 2 for span in spans])
        return cls._normalised(*meshing.oriented(_few_walls(meshing.split(vertices, cells))))

    @classmethod
    def nested(cls, *walls: Template) -> Template:
        """One template from several that do not cross. A wall inside another bounds a hole."""
        if not walls or not all(isinstance(w, Template) and w.ndim == walls[0].ndim for w in walls):
            raise InputError("walls must be one or more templates, all 2-D or all 3-D.")
        if any(wall.free for wall in walls):
            raise InputError("walls must be closed templates, not open curves, landmarks or trained models.")
        parts = [part for wall in walls for part in meshing.split(wall.vertices, wall.cells)]
        return cls._from_walls(parts, "walls: the templates cross each other.")

    @classmethod
    def _from_walls(cls, walls: list[meshing.Mesh], crossing_message: str) -> Template:
        vertices, cells = meshing.join(_few_walls(walls))
        scaled = (vertices - vertices[0]) / np.ptp(vertices, axis=0).max()
        if np.linalg.matrix_rank(scaled) < cells.shape[1]:
            raise InputError(_FLAT)
        if crosses_itself(lift(scaled), cells):
            raise InputError(crossing_message)
        return cls._normalised(*meshing.oriented(walls))

    @classmethod
    def _normalised(cls, vertices: Array, cells: Array) -> Template:
        ndim, found = cells.shape[1], moments(vertices, cells)
        radius = ball_radius(float(found.size), ndim)
        if radius <= 1e-4 * np.ptp(vertices, axis=0).max():
            raise InputError(_FLAT)
        return cls(
            Shape((vertices - found.centroid) / radius, cells), Pose(found.centroid, radius * np.eye(ndim))
        )


def checked_template(value: Any) -> Template:
    if hasattr(value, "placed_like"):
        raise InputError("template is a trained model; put it somewhere first, with model.template(centre).")
    if not isinstance(value, Template):
        raise InputError(
            "template must be a Template, such as Template.circle(centre, radius); "
            f"got {type(value).__name__}. The image comes first, then the template."
        )
    return value


@cache
def unit_ball(ndim: int) -> Shape:
    return Shape(*(meshing.unit_circle(256) if ndim == 2 else meshing.unit_sphere(4)), round=True)


def _centre(centre: Any, ndim: int) -> Array:
    point = finite_array(centre, "centre")
    if point.shape != (ndim,):
        raise InputError(f"centre must have {ndim} coordinates for this template; got {centre!r}.")
    return point


def rotation_matrix(rotation: Any, ndim: int) -> Array:
    given, matrix = finite_array(0 if rotation is None else rotation, "rotation"), np.eye(ndim)
    if given.ndim == 0:
        matrix[-2:, -2:] = plane_turn(np.radians(given)).T
        return matrix
    if (
        given.shape != (ndim, ndim)
        or not np.allclose(given @ given.T, matrix, atol=1e-3)
        or np.linalg.det(given) < 0
    ):
        raise InputError(
            f"rotation must be an angle in degrees or a {ndim} x {ndim} rotation matrix, not a mirror."
        )
    return given


def _check_count(count: int, name: str) -> None:
    if count > MOST_VERTICES:
        raise InputError(f"{name}: at most {MOST_VERTICES:,} vertices are allowed; got {count:,}.")


def _polygon(vertices: Any, name: str) -> meshing.Mesh:
    points = finite_array(vertices, name)
    if points.shape[1:] != (2,):
        raise InputError(f"{name} must be (n, 2) rows of (row, column); got shape {points.shape}.")
    _check_count(len(points), name)
    steps = abs(points - np.roll(points, -1, 0)).max(1)
    points = points[steps > 1e-9 * steps.sum()]  # a curve often closes only to within rounding
    if len(points) < 3:
        raise InputError(f"{name}: a polygon needs at least 3 different corners; got {len(points)}.")
    return meshing.ring(points)


def _few_walls(walls: list[meshing.Mesh]) -> list[meshing.Mesh]:
    if len(walls) > MOST_WALLS:
        raise InputError(f"A template may have {MOST_WALLS} walls; this has {len(walls)}. Give one object.")
    return walls


def _without_specks(mask: Array) -> Array:
    """Drop pieces, and fill holes, too small to have a wall of their own."""
    from scipy import ndimage

    for side in (True, False):
        labels, _ = ndimage.label(mask == side)
        sizes = np.bincount(labels.ravel())
        speck = sizes < min(3**mask.ndim, sizes[1:].max())
        speck[0] = False
        mask = mask ^ speck[labels]
    return mask


def traced_template(mask: Array, corner: Array, grid: Grid) -> Template:
    """In world coordinates, from a crop of an image whose first pixel has the index `corner`."""
    return template_on_steps(mask, grid.to_world(corner), grid.basis, grid.spacing)


def template_on_steps(mask: Array, origin: Array, steps: Array, spacing: Array) -> Template:
    """Of a mask whose pixels lie at index @ steps + origin. `spacing` is the true length of each step."""
    turn = steps / spacing[:, None]
    if np.linalg.det(turn) < 0:  # a mirrored pose would face inwards
        mask, origin = mask[::-1], origin + (len(mask) - 1) * steps[0]
        turn[0] *= -1
    upright = Template.from_mask(mask, spacing)
    return replace(upright, pose=Pose(upright.centre @ turn + origin, upright.pose.matrix @ turn))
