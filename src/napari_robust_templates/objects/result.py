"""Every object of a field or a time-lapse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, credible_level
from ..core.grid import Grid
from ..core.packing import Packed
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish, reported
from ..core.workers import each_in_workers
from ..outlines.measuring import size_names
from ..posterior.options import checked_draws
from . import scratch
from .assembly import Piece, assembled, grouped
from .blobs import Blob, shared, whole
from .editing import Editor, checked_point, nearest
from .field import Field
from .options import FollowOptions, ObjectSampleOptions
from .painting import paint
from .records import Edit, Event, Fitted, Pooled, Setup
from .sampling import SampleJob, sample_object
from .tables import Row, empty_columns, measured_blocks, object_table, verdict_of, with_common_error
from .tiles import Pixels, Tiles

if TYPE_CHECKING:
    import pandas as pd

    from ..census.result import Census

MOST_VALUES = 2**29  # draws × outlines × measures
_MANY_PIECES = 4


def _whole(value: Any, name: str) -> int:
    """pandas gives a row's id as a float, beside its measures. From 2⁵³ up, that may be another's id."""
    exact = isinstance(value, Real) and abs(float(value)) < 2**53 and float(value).is_integer()
    if not (exact or isinstance(value, Integral)):
        raise InputError(f"{name} must be one whole number; got {value!r}.")
    return int(value)


@dataclass(frozen=True, eq=False, repr=False)
class Objects(Result):
    """Outlines that do not overlap, with their table. Edits and sampling return a new result."""

    setup: Setup
    fits: Packed  # of `Fitted`, in order of id and frame
    tiles: Tiles
    dtype: str  # of the labels
    time_axis: int | None  # of the image; None for a single frame
    times: Array  # of each frame
    time_unit: str
    following: FollowOptions | None  # None where frames were fitted on their own
    happenings: tuple[Event, ...]
    census: "Census | None"  # how the objects were found, if there were no starts
    sampling: ObjectSampleOptions | None
    edits: tuple[Edit, ...]
    version: str

    def __repr__(self) -> str:
        frames = "" if self.time_axis is None else f" in {len(self.times)} frames"
        sampled = "" if self.sampling is None else f", {self.sampling.draws} draws"
        return f"<Objects: {len(self.ids)}{frames}, {self.grid.ndim}-D{sampled}; {self.verdict}>"

    @property
    def grid(self) -> Grid:
        return self.setup.grid

    @property
    def pooled(self) -> Pooled:
        return self.setup.pooled

    @cached_property
    def _fits(self) -> list[Fitted]:
        return self.fits.unpacked(Fitted)

    @cached_property
    def _field(self) -> Field:
        return Field(Pixels(self.grid.shape, kept=self.tiles), self.setup)

    def assemble_steps(self) -> Steps[Objects]:
        """Work out the final outlines now, in short steps, and not when they are first asked for."""
        motion = None if self.following is None else self.following.motion
        vars(self)["pieces"] = yield from assembled(
            self._fits, self.setup, self._field.pixels, self.times, motion
        )
        return self

    @cached_property
    def pieces(self) -> list[Piece]:
        """Every outline, in order of id and frame: its `vertices`, and the `fit` that it came from."""
        return finish(self.assemble_steps()).pieces

    @cached_property
    def rows(self) -> list[Row]:
        """The pieces of each row of the table. Most rows have one."""
        return list(grouped(self.pieces, lambda piece: (piece.fit.id, piece.fit.frame)))

    @cached_property
    def ids(self) -> Array:
        """Of all the objects, in order."""
        return np.unique(np.array([fit.id for fit in self._fits], np.int64))

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        """Ok if every row is. The table has each one's own."""
        doubted = sum(not verdict_of(row).ok for row in self.rows)
        reasons = [f"{doubted} of {len(self.rows)} outlines are in doubt; see each one's verdict."] * (
            doubted > 0
        )
        if blank := [str(event.frame) for event in self.happenings if event.kind == "blank"]:
            reasons.append(f"No object shows in frame{'s' * (len(blank) > 1)} {', '.join(blank)}.")
        if len(self.ids) == 1 and len(self.rows[0]) >= _MANY_PIECES:
            reasons.append(
                f"The labels have one id, in {len(self.rows[0])} pieces, whose row is their sum. "
                "To number the pieces of a mask, give it as booleans: labels > 0."
            )
        return Verdict((*(() if self.census is None else self.census.verdict.reasons), *reasons))

    def _blank(self, dtype: Any) -> tuple[Array, Array]:
        """Zeros of the labels' shape, and a view of them with the frames first."""
        if self.time_axis is None:
            return (zeros := scratch.zeros(self.grid.shape, dtype)), zeros[None]
        zeros = scratch.zeros((len(self.times), *self.grid.shape), dtype)
        return np.moveaxis(zeros, 0, sum(axis < self.time_axis for axis in self.grid.axes)), zeros

    def _place(self, fit: Fitted) -> int:
        return 0 if self.time_axis is None else fit.frame

    @cached_property
    def labels(self) -> Array:
        """Each pixel's id, or 0. It has the image's spatial axes, and its time axis if frames were fitted."""
        fitting = self.ids.max(initial=0) <= np.iinfo(self.dtype).max
        labels, frames = self._blank(self.dtype if fitting else np.int64)
        for frame in grouped(self.pieces, lambda piece: piece.fit.frame):
            paint(frames[self._place(frame[0].fit)], frame, self.grid)
        return labels

    def table_at(self, level: float) -> "pd.DataFrame":
        """One row for each object and frame. Each measure has `_low`, `_high` and `_sd` beside it."""
        table = object_table(self.rows, self.grid, self.setup.measured_channels, credible_level(level))
        if self.time_axis is not None:
            table.insert(2, "time", self.times[table["frame"]])
            table.insert(table.columns.get_loc("unit") + 1, "time_unit", self.time_unit)
        if self.following is not None:
            table.insert(3, "parent", np.array([self.parents.get(k, 0) for k in table["id"]], np.int64))
        if self.census is not None:
            table.insert(4, "existence", self.census.existence[table["id"] - 1])
        return table

    @cached_property
    def table(self) -> "pd.DataFrame":
        """`table_at` for 95% intervals."""
        return self.table_at(0.95)

    @property
    def units(self) -> dict[str, str]:
        """Each measure's unit."""
        return {name: unit for name, _, unit in empty_columns(self.grid, self.setup.measured_channels)}

    def measure_name(self, measure: str | None) -> str:
        """The table's name for it. By default, the area or the volume."""
        name = (
            size_names(self.grid.ndim)[0]
            if measure is None
            else str(measure).strip().lower().replace(" ", "_")
        )
        if name not in self.units:
            raise InputError(f"measure must be one of {', '.join(map(repr, self.units))}; got {measure!r}.")
        return name

    def measures(self, measure: str | None) -> Array:
        """(rows, 2 + draws): the estimate; that with the error common to all; and the draws without it."""
        name = self.measure_name(measure)
        blocks = [
            values
            for block in measured_blocks(self.rows, self.grid)
            for own, values, _ in block
            if own == name
        ]
        return np.vstack(blocks) if blocks else np.zeros((0, 3))

    def values(self, measure: str | None = None) -> Array:
        """(rows of the table, draws) of one measure. A function of each column is a draw of that function."""
        return with_common_error(self.measures(measure))

    @property
    def review(self) -> "pd.DataFrame":
        """The table with the least certain rows first."""
        table = self.table
        return table.iloc[
            np.argsort(np.minimum(table["confidence"], table.get("existence", 1)), kind="stable")
        ]

    @cached_property
    def parents(self) -> dict[int, int]:
        """Each daughter's mother."""
        kept = set(self.ids.tolist())
        return {
            own: event.id
            for event in self.happenings
            if event.id in kept
            for own in event.daughters
            if own in kept
        }

    @property
    def events(self) -> "pd.DataFrame":
        """Divisions, disappearances and blank frames. `frame` is the first one after the change."""
        import pandas as pd

        kept = {0, *self.ids.tolist()}
        rows = [(e.frame, e.kind, e.id, e.daughters) for e in self.happenings if e.id in kept]
        return pd.DataFrame(rows, columns=["frame", "event", "id", "daughters"])

    def _rows_of(self, id: int, frame: int | None) -> list[Row]:
        id, frame = _whole(id, "id"), None if frame is None else _whole(frame, "frame")
        if not (rows := [row for row in self.rows if row[0].fit.id == id]):
            raise InputError(f"id must be one of the table's; there is no {id}.")
        if frame is not None and not (chosen := [row for row in rows if row[0].fit.frame == frame]):
            first, last = rows[0][0].fit.frame, rows[-1][0].fit.frame
            raise InputError(f"frame: object {id} has no frame {frame}; it runs from {first} to {last}.")
        return rows if frame is None else chosen

    def _row(self, id: int, frame: int | None) -> Row:
        if len(rows := self._rows_of(id, frame)) > 1:
            raise InputError(f"frame is needed: object {id} is in {len(rows)} frames.")
        return rows[0]

    def outline(self, id: int, frame: int | None = None) -> tuple[Array, Array]:
        """Its (n, ndim) vertices in world coordinates, and its segments or triangles."""
        from ..shapes.meshing import join

        row = self._row(id, frame)
        holes = [(hole.vertices, hole.fit.cells[:, ::-1]) for piece in row for hole in piece.holes]
        return join([*((piece.vertices, piece.fit.cells) for piece in row), *holes])

    def _sampled_pieces(self, what: str) -> list[Piece]:
        if self.sampling is None:
            raise InputError(f"{what} needs draws; call it on the result of sample().")
        return self.pieces

    def probability(self) -> Array:
        """The probability that each pixel lies in some object, from each frame's own pixels."""
        result, frames = self._blank(np.float32)
        for fit in (piece.fit for piece in self._sampled_pieces("probability") if not piece.fit.bridged):
            own = frames[self._place(fit)][fit.box]
            np.minimum(own + fit.probability / np.float32(255), 1, out=own)
        return result

    def region(self) -> tuple[Array, Array]:
        """Labels (inner, outer). Each whole outline lies between its two with probability 0.95."""
        (inner, inner_frames), (outer, outer_frames) = (
            self._blank(self.labels.dtype),
            self._blank(self.labels.dtype),
        )
        for piece in self._sampled_pieces("region"):
            fit = piece.fit
            limits = piece.vertices + fit.envelope[0], fit.vertices + fit.envelope[1]
            for frames, vertices in zip((inner_frames, outer_frames), limits, strict=True):
                blob = Blob.inside(vertices, fit.cells, self.grid)
                target, source = shared(whole(self.grid.shape), blob.box)
                frames[self._place(fit)][target][blob.mask[source]] = fit.id
        return np.where(inner == self.labels, inner, 0), np.where(self.labels, self.labels, outer)

    def sample(self, draws: int = ObjectSampleOptions.draws, seed: int = 0, **options: Any) -> Objects:
        """The same objects, with intervals from MCMC. `options` are `chains` and `temperatures`."""
        return finish(self.sample_steps(draws, seed, **options))

    def sample_steps(
        self, draws: int = ObjectSampleOptions.draws, seed: int = 0, **options: Any
    ) -> Steps[Objects]:
        """`sample` as a generator of progress."""
        chosen = ObjectSampleOptions(draws, seed, **options)
        if chosen.draws * (size := sum(len(fit.estimate) for fit in self._fits)) > MOST_VALUES:
            raise InputError(f"draws: at most {MOST_VALUES // size:,} are allowed for so many outlines.")
        checked_draws(chosen.draws, max((fit.vertices.size for fit in self._fits), default=1), "outline")
        fits = yield from self._sampled(self._fits, chosen)
        return (yield from replace(self, fits=Packed.of(fits), sampling=chosen).assemble_steps())

    def _sampled(self, fits: Sequence[Fitted], options: ObjectSampleOptions) -> Steps[list[Fitted]]:
        jobs = (SampleJob(self._field.job(fit), options) for fit in fits)
        steps = each_in_workers(sample_object, jobs, len(fits))
        return (yield from reported(steps, lambda done: Progress("Sampling", 0.97 * done / len(fits))))

    def _with(self, old: Sequence[Fitted], new: Sequence[Fitted], edits: tuple[Edit, ...]) -> Objects:
        if self.sampling is not None:
            new = finish(self._sampled(new, self.sampling))
        gone = {fit.key for fit in (*old, *new)}
        fits = sorted([*(fit for fit in self._fits if fit.key not in gone), *new], key=lambda fit: fit.key)
        return replace(self, fits=Packed.of(fits), edits=edits)

    def _edited(self, verb: str, old: Sequence[Piece], new: Sequence[Fitted], **arguments: Any) -> Objects:
        plain = {name: np.asarray(value).tolist() for name, value in arguments.items() if value is not None}
        plain = {name: tuple(value) if isinstance(value, list) else value for name, value in plain.items()}
        plain |= {name: int(plain[name]) for name in ("id", "frame") if name in plain}
        before = [piece.fit for piece in old]
        return self._with(before, new, (*self.edits, Edit(verb, plain, Packed.of(before))))

    def pin(self, id: int, point: Any, frame: int | None = None) -> Objects:
        """With this object fitted again through `point`, and through its earlier pins."""
        point = checked_point(point, self.grid.ndim, "point")
        piece = nearest(self._row(id, frame), point)
        fit = Editor(self._field, piece, self.pieces).pinned(point)
        return self._edited("pin", [piece], [fit], id=id, point=point, frame=frame)

    def refit(self, id: int, centre: Any = None, radius: Any = None, frame: int | None = None) -> Objects:
        """With this object refitted: from a ball if centre or radius is given, else from several starts."""
        row = self._row(id, frame)
        if centre is None and radius is None:
            fits = [Editor(self._field, piece, self.pieces).retried() for piece in row]
        else:
            centre = None if centre is None else checked_point(centre, self.grid.ndim, "centre")
            row = [row[0] if centre is None else nearest(row, centre)]
            fits = [Editor(self._field, row[0], self.pieces).restarted(centre, radius)]
        return self._edited("refit", row, fits, id=id, centre=centre, radius=radius, frame=frame)

    def reject(self, id: int, frame: int | None = None) -> Objects:
        """Without this object: in one frame, or in all."""
        old = [piece for row in self._rows_of(id, frame) for piece in row]
        return self._edited("reject", old, [], id=id, frame=frame)

    def undo(self) -> Objects:
        """Without the last edit. This also works on a result that was saved and loaded."""
        if not self.edits:
            raise InputError("There is no edit to undo.")
        return self._with([], self.edits[-1].before.unpacked(Fitted), self.edits[:-1])
