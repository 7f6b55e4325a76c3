"""One template on one crop: the stages of a fit, from a start to a mode."""

from collections.abc import Generator

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis
from ..core.grid import Grid
from ..shapes.lattice import lattice_for
from ..shapes.template import Template
from .closer_look import look_closer
from .options import FitOptions
from .refine import Refinement
from .scene import make_scene
from .search import Sighting, search
from .smoothing import Draft, draft_outline
from .terms import LEAST_BLUR, NoEvidence, Setting, Usual
from .verdict import support


class Problem:
    def __init__(
        self,
        crop: Array,
        grid: Grid,
        window: tuple[slice, ...],
        template: Template,
        options: FitOptions,
        pins: Array,
    ) -> None:
        self.options = options
        self.scene = scene = make_scene(crop, grid, window)
        self.lattice = lattice_for(template.shape, scene.radius(template))
        self.start, self.pins = scene.place(template, self.lattice), scene.from_world(pins)
        self.spectra = options.prior.spectra(self.lattice)
        self.blur: Array | None = None
        self.usual: dict[int, Usual] = {}  # by channel of the scene
        if options.psf_sigma is not None:
            self.blur = np.ones(3)
            self.blur[-grid.ndim :] = (
                positive_per_axis(options.psf_sigma, grid.ndim, "psf_sigma") / scene.unit
            )
            self.blur = np.maximum(self.blur, LEAST_BLUR * scene.step)
            if self.blur[-grid.ndim :].min() > 2 * self.start.radius:
                raise InputError(
                    "psf_sigma is wider than the template; give it in the image's physical units."
                )

    def search(self, motion: Array | None = None, lean: Array | None = None) -> Sighting:
        start = self.start if motion is None or self.lattice.slender else self.start.shifted(motion)
        return search(self.scene, start, self.options.likelihood, self.options.reach, self.pins, lean)

    def refine(self, sighting: Sighting, draft: Draft) -> Generator[Refinement, None, Refinement]:
        """Yields the state after each round."""
        sighting = look_closer(self.scene, sighting, draft)
        settings = (
            Setting(self.scene, c, sighting, self.options.rho, self.blur, self.usual.get(c))
            for c in range(len(self.scene.pixels))
        )
        terms = [self.options.likelihood.term(setting) for setting in settings]
        state = Refinement(
            sighting.placement, draft, terms, self.spectra, self.options.prior.flat_top, self.pins
        )
        # Learning the blur and the noise takes a round, which is spared where they are known.
        for _ in state.rounds(2 if self.usual else 3):
            yield state
        return state

    def solve(self) -> Generator[Refinement, None, Refinement]:
        """The fit from the user's start; or, if the image shows no boundary, that start itself."""
        sighting = self.search()
        if np.count_nonzero(sighting.seen) >= 4:
            state = yield from self.refine(sighting, draft_outline(sighting, self.spectra))
            if support(state).found:
                return state
        return (yield from self.stay())

    def stay(self) -> Generator[Refinement, None, Refinement]:
        """The start itself, bent to the pins."""
        patches, size = self.lattice.patch_basis.shape
        draft = Draft(
            np.zeros(size), int(self.spectra.log_prior.argmax()), np.ones(patches, bool), np.ones(patches), 0
        )
        state = Refinement(self.start, draft, [NoEvidence(patches)], self.spectra, 0.0, self.pins)
        for _ in state.rounds():
            yield state
        return state
