"""The result of `train_model`, and the templates that it makes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..core.errors import Array, InputError, finite_array, float_array, whole_number
from ..core.results import Result, Verdict
from ..posterior.options import checked_draws
from ..shapes.template import Pose, Shape, Template
from .appearance import Appearance
from .calibration import Calibration
from .completion import completed
from .deformation import Deformation
from .figure import Figure
from .modes import Modes, principal_modes
from .options import TrainOptions
from .poses import Poses
from .procrustes import Procrustes, reflection
from .reports import quality

if TYPE_CHECKING:
    import pandas as pd

_MOST_REPORTED_MODES = 40


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Result):
    """A structure's shape, and how it looks. Shapes come centred, upright and at their usual size."""

    figure: Figure
    alignment: Procrustes
    deformation: Deformation
    poses: Poses
    modes: int
    criteria: dict[str, Array]
    description_lengths: Array  # of traced outlines, after each round of correspondence
    appearance: Appearance | None
    calibration: Calibration | None
    names: tuple[str, ...]
    labels: tuple[int, ...]  # of the parts
    unit: str
    verdict: Verdict
    options: TrainOptions
    version: str

    def __repr__(self) -> str:
        what = f"{len(self.figure.points)} {'landmarks' if self.figure.labelled else 'vertices'}"
        hands = ", either way round" * self.poses.both_hands
        return (
            f"<TrainedModel: {self.ndim}-D, {what}{hands}, {len(self.names)} examples, {self.modes} modes, "
            f"{self.appearance.description if self.appearance else 'shape only'}; {self.verdict}>"
        )

    @property
    def ndim(self) -> int:
        return self.figure.ndim

    @property
    def cells(self) -> Array:
        return self.figure.cells

    @property
    def mean(self) -> Array:
        return np.asarray(self.poses.size * self.deformation.mean)

    @cached_property
    def principal(self) -> Modes:
        return principal_modes(self.alignment.kept)

    def shape(self, scores: Any = ()) -> Array:
        """(n, ndim): the mean, moved by these numbers of standard deviations along the first modes."""
        given = finite_array(scores, "scores").ravel()
        if len(given) > len(self.principal.variances):
            raise InputError(
                f"scores: the examples have {len(self.principal.variances)} modes; got {len(given)}."
            )
        return np.asarray(self.mean + self.poses.size * self.principal.basis(len(given)) @ given)

    def draw(self, draws: int = 20, seed: int = 0) -> Array:
        """(draws, n, ndim) shapes from the prior."""
        rng = np.random.default_rng(whole_number(seed, "seed", 0))
        return self.poses.size * self.deformation.draw(checked_draws(draws, self.mean.size, "model"), rng)

    @cached_property
    def scores(self) -> Array:
        """(examples, modes) each example's place along every principal mode, in standard deviations."""
        return np.asarray(self.principal.scores(self.alignment.aligned) / np.sqrt(self.principal.variances))

    def template(self, centre: Any = None, landmarks: Any = None, *, mirrored: bool = False) -> ModelTemplate:
        """The mean shape at `centre`; or posed and bent to `landmarks`, whose unknown rows are NaN."""
        if centre is not None and landmarks is not None:
            raise InputError("Give centre or landmarks, not both.")
        pose = Pose(np.zeros(self.ndim), self.poses.size * reflection(self.ndim, mirrored))
        made = ModelTemplate(Shape(self.deformation.mean, self.cells), pose, self, None)
        if landmarks is None:
            return replace(made, pose=made.moved(centre).pose)
        landmarks = float_array(landmarks, "landmarks")
        located = completed(self.figure, self.deformation, self.poses, landmarks, mirrored=mirrored)
        return ModelTemplate(
            Shape(located.solver.points, self.cells), located.pose, self, located.coefficients
        )

    def placed_like(self, template: Template) -> ModelTemplate:
        """The mean shape at another template's centre."""
        if template.ndim != self.ndim:
            raise InputError(f"prior: the model is {self.ndim}-D, but the template is {template.ndim}-D.")
        return self.template(template.centre)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each example. `error` and `score` are those of a fit by a model that had not seen it."""
        import pandas as pd

        found = self.alignment
        table = pd.DataFrame(
            {
                "size": found.sizes,
                "distance": found.distances,
                "left_out": found.outliers,
                "mirrored": found.mirrored,
            }
            | {f"mode_{k + 1}": column for k, column in enumerate(self.scores.T[: max(self.modes, 2)])}
        )
        if self.calibration is not None:
            tried = pd.DataFrame(self.calibration.held_out).set_index("example")
            table.insert(2, "error", tried["error"])
            table.insert(3, "score", tried["score"])
        return table.assign(unit=self.unit).set_axis(pd.Index(self.names, name="example"))

    @cached_property
    def report(self) -> "pd.DataFrame":
        """A row for each number of modes: compactness, generalisation, specificity, AIC, BIC and MDL."""
        import pandas as pd

        most = min(len(self.principal.variances), _MOST_REPORTED_MODES)
        columns = quality(self.figure, self.alignment.kept, most)
        columns = {
            name: values * (1 if name == "compactness" else self.poses.size)
            for name, values in columns.items()
        }
        costs = pd.DataFrame({name: values - values.min() for name, values in self.criteria.items()})
        return pd.DataFrame(columns).join(costs).assign(unit=self.unit).rename_axis("modes")

    @property
    def edges(self) -> "pd.DataFrame":
        """A row for each vertex: the edge's strength, polarity and tilt, and how often clutter rivals it."""
        import pandas as pd

        if self.appearance is None or not self.appearance.edges:
            raise InputError(
                "This model has no edges: they are learned with profiles, from images and outlines."
            )
        return pd.DataFrame(self.appearance.edges).set_index("vertex")


@dataclass(frozen=True, eq=False, repr=False)
class ModelTemplate(Template):
    """A model's shape in a pose. Its `radius` is the root-mean-square distance of the mean's vertices."""

    model: TrainedModel
    coefficients: Array | None  # if it was bent to landmarks

    free: ClassVar[bool] = True
