import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager

import napari_robust_templates as rt
from napari_robust_templates.samples.simulations import NUCLEI

PLUGIN = "napari-robust-templates"


@pytest.mark.parametrize("key", rt.samples.__all__)
def test_every_sample_opens_from_the_menu_with_its_scale(key):
    PluginManager.instance().discover()
    (layer,) = ViewerModel().open_sample(PLUGIN, key)
    scan = getattr(rt.samples, key)()
    np.testing.assert_array_equal(layer.data, scan.data)
    assert tuple(layer.scale) == scan.scale
    assert tuple(map(str, layer.units)) == scan.units


def test_a_simulated_nucleus_has_the_volume_it_was_given():
    centre, radii = NUCLEI[0]
    fit = rt.fit_template(rt.samples.nuclei_3d(), rt.Template.sphere(centre, 4))
    assert fit.table.loc["volume", "estimate"] == pytest.approx(4 / 3 * np.pi * np.prod(radii), rel=0.03)
