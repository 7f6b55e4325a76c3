"""The demo: a rough circle on a real cell, fitted and sampled."""

from pathlib import Path
from typing import Any

from .. import samples
from ..core.errors import InputError
from ..core.storage import atomic_file
from ..layers.screen import why_no_viewer

PLUGIN = "napari-robust-templates"
CENTRE, RADIUS = (39.0, 44.5), 5.5  # micrometres; off centre and too small, as a quick drag would be


def run_demo(folder: Path, viewer: bool = True) -> None:
    print("Fitting a circle to a cell. The first run compiles the kernels, and takes longer.", flush=True)
    if viewer and (reason := why_no_viewer()):
        print(f"napari cannot open ({reason}), so the results go to files.", flush=True)
        viewer = False
    if viewer:
        import napari

        start_in(napari.Viewer(title="Robust Templates"))
        napari.run()
    else:
        write_files(folder)


def start_in(viewer: Any) -> None:
    """Open the cell and the widgets, and set the fit and the sampling going."""
    viewer.open_sample(PLUGIN, "cell")
    viewer.canvas.overlays.scale_bar.visible = True
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Fit Template")
    viewer.scene.camera.center = CENTRE
    viewer.scene.camera.zoom *= 2.5
    widget.place(CENTRE, RADIUS)
    widget.sample()


def write_files(folder: Path) -> None:
    from ..io.tables import with_context, write_csv
    from ..outlines.fitting import fit_template
    from ..plots.outlines import posterior_figure
    from ..plots.wording import headline
    from ..shapes.template import Template

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot make the folder {folder}: {error.strerror}.") from error
    posterior = fit_template(samples.cell(), Template.circle(CENTRE, RADIUS)).sample()
    print(f"{headline(posterior.table)}. Verdict: {posterior.verdict}")
    figure = folder.resolve() / "cell.png"
    with atomic_file(figure) as stream:
        posterior_figure(posterior).savefig(stream, format="png", dpi=110)
    print(f"Figure: {figure}")
    table = with_context(posterior.table, posterior)
    print(f"Table:  {write_csv(table, figure.with_suffix('.csv'))}")
    print(f"Result: {posterior.save(figure.with_suffix('.npz'))} (opens in napari)")
