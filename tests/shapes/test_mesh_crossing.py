"""The self-crossing test against trying every pair."""

from itertools import combinations

import numpy as np
import pytest
from known_shapes import C_SHAPE, box, crosses_by_brute_force, rotation, torus

from napari_robust_templates.shapes import crossing
from napari_robust_templates.shapes.crossing import crosses_itself
from napari_robust_templates.shapes.mesh import lift
from napari_robust_templates.shapes.meshing import join, remesh, ring, unit_circle, unit_sphere

MESHES = {
    "curve": (unit_circle(14), 0.22),
    "sphere": (unit_sphere(1), 0.2),
    "torus": (torus(2, 1, 7, 5), 0.35),
}


def touches(polygon):
    """Whether any two sides that are not neighbours share a point, in exact integer arithmetic."""

    def turn(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    for i, j in combinations(range(len(polygon)), 2):
        a, b, c, d = polygon[i - 1], polygon[i], polygon[j - 1], polygon[j]
        near = all(max(a[k], b[k]) >= min(c[k], d[k]) and max(c[k], d[k]) >= min(a[k], b[k]) for k in (0, 1))
        straddle = turn(a, b, c) * turn(a, b, d) <= 0 and turn(c, d, a) * turn(c, d, b) <= 0
        if 1 < j - i < len(polygon) - 1 and near and straddle:
            return True
    return False


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("name", MESHES)
def test_jittered_meshes(name, unit):
    ((vertices, cells), jitter), rng, crossed = MESHES[name], np.random.default_rng(0), []
    for _ in range(40):
        moved = vertices + jitter * rng.normal(size=vertices.shape)
        crossed.append(crosses_by_brute_force(moved, cells))
        assert crosses_itself(lift(unit * moved), cells) == crossed[-1]
        assert crosses_itself(lift(unit * moved), cells, winds_once=True) == crossed[-1]
    assert 3 < sum(crossed) < 37


def test_integer_polygons_that_touch_or_double_back():
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(1500):
        polygon = rng.integers(4, size=(rng.integers(4, 7), 2))
        if (polygon != np.roll(polygon, 1, 0)).any(1).all() and np.linalg.matrix_rank(
            polygon - polygon[0]
        ) == 2:
            outcomes.append(touches(polygon.tolist()))
            assert crosses_itself(lift(polygon), ring(polygon)[1]) == outcomes[-1], polygon.tolist()
    assert 100 < sum(outcomes) < len(outcomes) - 100


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_straight_sides_and_flat_faces_do_not_cross(unit):
    rng, (sphere, triangles) = np.random.default_rng(2), unit_sphere(2)
    for vertices, cells in [remesh(*ring(C_SHAPE), 1.0), (sphere / abs(sphere).max(1)[:, None], triangles)]:
        for turn in [np.eye(cells.shape[1])] + [rotation(rng, cells.shape[1]) for _ in range(10)]:
            assert not crosses_itself(lift(unit * vertices @ turn), cells)


@pytest.mark.parametrize(
    ("low", "high", "crossed"), [(1, 3, False), (5, 7, False), (2, 6, True), (4, 6, True)]
)
@pytest.mark.parametrize("ndim", [2, 3])
def test_two_boxes(ndim, low, high, crossed):
    vertices, cells = join([box([0] * ndim, [4] * ndim), box([low] * ndim, [high] * ndim)])
    assert crosses_itself(lift(vertices), cells) == crossed


@pytest.mark.parametrize("quick", [False, True])
def test_a_pentagram_crosses_though_every_side_faces_outwards(quick):
    vertices, cells = ring(unit_circle(5)[0][[0, 2, 4, 1, 3]])
    assert crosses_itself(lift(vertices), cells, quick)
    cones = [np.column_stack([cells, np.full(5, 5)]), np.column_stack([cells[:, ::-1], np.full(5, 6)])]
    assert crosses_itself(np.vstack([lift(vertices), [1, 0, 0], [-1, 0, 0]]), np.vstack(cones), quick)


@pytest.mark.parametrize("mesh", [unit_circle(64), unit_sphere(2)], ids=["circle", "sphere"])
def test_a_star_shaped_wall_needs_no_sweep(mesh, monkeypatch):
    monkeypatch.delattr(crossing, "_sweep")
    for cells in (mesh[1], mesh[1][:, ::-1].copy()):
        assert not crosses_itself(lift(mesh[0] + 7), cells, winds_once=True)
