"""The forward pass: each frame is fitted as a field, with the frames before it as the prior."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core.running import Progress, Steps
from .blobs import Blob, Crowd
from .dividing import daughters_of
from .field import Field, Start, blob_of
from .options import FollowOptions
from .records import Event, Fitted
from .single import fit_object
from .tracks import Track

_SAME_OBJECT = 0.5  # the share of the smaller of two fits that lies in the other
_LEAST_DAUGHTER_SUPPORT, _LEAST_DAUGHTER_CONTRAST = 0.5, 0.4


class Tracker:
    """Follows the fits of one frame in one direction."""

    def __init__(
        self,
        field: Field,
        first: Sequence[Fitted],
        options: FollowOptions,
        forwards: bool,
        new_ids: Iterator[int],
    ) -> None:
        self._field, self._options, self._forwards, self._new_ids = field, options, forwards, new_ids
        self._live, self._ended = [Track(fit, field) for fit in first], list[Track]()
        self._empty_frames: list[tuple[int, int]] = []  # each, and how many were looked for in it
        self._watching = forwards and options.divisions and options.motion != "periodic"
        self.events: list[Event] = []
        crowd = Crowd([track.blob for track in self._live])
        for number, track in enumerate(self._live if self._watching else ()):
            track.whole = not self._halves(track, track.blob, track.last.frame, crowd, number)

    def _halves(self, track: Track, mother: Blob, frame: int, crowd: Crowd, own: int) -> list[Blob]:
        box = track.box_round(mother, 1.2)
        image, others = track.image(frame, box), crowd.others(box, own)
        return daughters_of(mother, track.levels, image, box, others, self._field.setup.grid.spacing)

    def _daughters(self, track: Track, mother: Blob, frame: int, crowd: Crowd, own: int) -> list[Fitted]:
        halves = self._halves(track, mother, frame, crowd, own)
        track.whole = track.whole or not halves
        if not (halves and track.whole and track.last.found):
            return []
        box = track.box_round(mother, 3.0)
        around = Crowd([*halves, *(crowd.blobs[k] for k in crowd.near(box, own))])
        fits = []
        for number, half in enumerate(halves):
            task = self._field.task(Start.at(0, 0, half, self._field.setup.grid), frame, around, number)
            fits.append(fit_object(self._field.job(task)))
        least = _LEAST_DAUGHTER_CONTRAST * track.contrast
        if not all(fit.supported > _LEAST_DAUGHTER_SUPPORT and fit.contrast > least for fit in fits):
            return []
        return [replace(fit, id=next(self._new_ids)) for fit in fits]

    def _shown(self, fits: Sequence[Fitted], blobs: Sequence[Blob]) -> list[bool]:
        """Of two fits on one object, the one that came farther is not its own."""
        shown = [track.shows(fit) for track, fit in zip(self._live, fits, strict=True)]
        crowd, kept = Crowd(blobs), set[int]()
        came = [
            np.linalg.norm(blob.centre - track.blob.centre)
            for track, blob in zip(self._live, blobs, strict=True)
        ]
        for k in sorted(np.flatnonzero(shown).tolist(), key=lambda k: (self._live[k].unseen, came[k])):
            sizes = {
                other: min(blobs[k].mask.sum(), blobs[other].mask.sum())
                for other in crowd.near(blobs[k].box, k)
            }
            shown[k] = not any(
                blobs[k].overlap(blobs[j]) > _SAME_OBJECT * sizes[j] for j in sizes.keys() & kept
            )
            kept |= {k} if shown[k] else set()
        return shown

    def step(self, frame: int) -> Steps[None]:
        starts = []
        for track in self._live:
            starts.append(
                Start.at(track.last.id, track.last.piece, track.expected(frame), self._field.setup.grid)
            )
            yield Progress("Following", 0.0)
        fits = yield from self._field.fit(starts, frame)
        blobs = [blob_of(fit, self._field.setup) for fit in fits]
        shown = self._shown(fits, blobs)
        nothing = Blob(
            np.zeros((1,) * self._field.setup.grid.ndim, bool), np.zeros(self._field.setup.grid.ndim, int)
        )
        crowd = Crowd([blob if seen else nothing for blob, seen in zip(blobs, shown, strict=True)])
        # When several vanish at once the frame is at fault, and it is not held against them.
        live, counted = [], any(shown) or len(shown) == 1
        if shown and not any(shown):
            self._empty_frames.append((frame, len(shown)))
        for number, (track, fit, seen) in enumerate(zip(self._live, fits, shown, strict=True)):
            mother = Blob(track.blob.mask, starts[number].blob.corner)
            if self._watching and (daughters := self._daughters(track, mother, frame, crowd, number)):
                self.events.append(
                    Event(frame, "division", track.last.id, tuple(fit.id for fit in daughters))
                )
                self._ended.append(track)
                live += [Track(daughter, self._field) for daughter in daughters]
                self._empty_frames = [empty for empty in self._empty_frames if empty[0] != frame]
            elif seen:
                track.see(fit)
                live.append(track)
            else:
                track.miss(fit, counted and not fit.failure)
                if track.unseen > self._options.gap and self._options.motion != "periodic":
                    self._lose(track)
                else:
                    live.append(track)
            yield Progress("Following", 1.0)
        self._live = live

    def _lose(self, track: Track) -> None:
        last, grid = track.last, self._field.setup.grid
        del track.fits[track.fits.index(last) + 1 :]
        self._ended.append(track)
        if not self._forwards:
            self.events.append(Event(last.frame, "appearance", last.id))
            return
        cut = not track.blob.lies_within(grid.shape)
        self.events.append(Event(last.frame + 1, "left the image" if cut else "disappearance", last.id))

    def finished(self) -> list[Fitted]:
        """Every fit. An object that was not seen again is not bridged to the end."""
        for track in [track for track in self._live if track.unseen and self._options.motion != "periodic"]:
            self._lose(track)
            self._live.remove(track)
        fits = [fit for track in (*self._ended, *self._live) for fit in track.fits]
        # A label that has lost one of its pieces goes on.
        spans = {(fit.id, fit.frame) for fit in fits}
        ended = (
            event
            for event in self.events
            if event.kind == "appearance" or (event.id, event.frame) not in spans
        )
        self.events = list(dict.fromkeys(ended))
        bridged = {fit.frame for fit in fits}
        self.events += [
            Event(frame, "blank", 0) for frame, count in self._empty_frames if frame in bridged or count > 1
        ]
        return fits
