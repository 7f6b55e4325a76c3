"""Where a fit starts: the image, the template's layer and kind, and a trained model, kept in step."""

from dataclasses import dataclass

import numpy as np
from napari.layers import Labels, Points, Shapes, Surface

from ..core.errors import InputError
from ..core.images import layer_frame
from ..shapes.from_layers import chosen_item
from .fit_request import LayerItem
from .fit_wording import BALL, CLICK, DRAG, MODEL, next_step
from .image_picker import ImageChoice, ImagePicker
from .layer_picker import LayerPicker
from .prior_picker import ChosenModel, PriorPicker
from .template_kinds import CLOUD, KindPicker


@dataclass(frozen=True)
class StartInputs:
    image: ImagePicker
    template: LayerPicker
    kind: KindPicker
    prior: PriorPicker

    @property
    def chosen(self) -> ChosenModel | None:
        return self.prior.chosen

    @property
    def is_cloud(self) -> bool:
        return self.kind.kind == CLOUD

    @property
    def gesture(self) -> str:
        """How to place a template that comes from no layer."""
        return DRAG if self.chosen is None else CLICK

    def next_step(self) -> str:
        return next_step(self.template.layer, self.kind.kind, self.gesture)

    def check_model(self) -> None:
        """That it can be fitted to the image."""
        if self.chosen is not None and not self.is_cloud and self.chosen.model.ndim != self.image.ndim:
            raise InputError(
                f"The model {self.chosen.name!r} is {self.chosen.model.ndim}-D, but this fit is "
                f"{self.image.ndim}-D. Choose another prior or another image, or change “Fit in”."
            )

    def image_choice(self) -> ImageChoice:
        choice = self.image.choice()
        self.check_model()
        return choice

    def layer_item(self) -> LayerItem | None:
        if (layer := self.template.layer) is None:
            return None
        if isinstance(layer, Labels):
            return LayerItem(layer, int(layer.selected_label) or None)
        whole = isinstance(layer, Surface) or (isinstance(layer, Points) and self.kind.takes_all_points)
        return LayerItem(layer, None if whole else chosen_item(layer))

    def follow_image(self) -> None:
        if self.image.layer is not None:
            self.kind.suit_pixels(float(np.linalg.norm(layer_frame(self.image.layer)[0][-1])))
        if self.chosen is not None:
            self.image.ndim = self.chosen.model.ndim

    def follow_template(self) -> None:
        """Or the model. Offer the kinds that suit them, and fit in as many dimensions as they have."""
        layer = self.template.layer
        self.template.rename_none(BALL if self.chosen is None else MODEL)
        self.kind.offer(layer, self.chosen)
        if self.chosen is not None:
            self.image.ndim = self.chosen.model.ndim
        elif isinstance(layer, Shapes):  # only a path can leave its slice
            spans = np.ptp(layer.data[chosen_item(layer)], axis=0) if len(layer.data) else ()
            self.image.ndim = 3 if np.count_nonzero(spans) > 2 else 2
        elif isinstance(layer, Surface):
            self.image.ndim = 3
