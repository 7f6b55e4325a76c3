"""A result does not depend on which process made it."""

import pandas as pd
from known_fields import IMAGE, ROUGH

import napari_robust_templates as rt
from napari_robust_templates.core import workers


def test_workers_make_the_same_fits_and_draws(monkeypatch):
    def tables():
        result = rt.refine_labels(IMAGE, ROUGH)
        return result.table, result.sample(40).table

    monkeypatch.setattr(workers, "thread_count", lambda: 1)
    alone = tables()
    submit, sent = workers._Workers.submit, []

    def awaited(self, work, items):
        """Waiting makes the worker warm at once, and shows a failure that would be made up for here."""
        future = submit(self, work, items)
        future.result(timeout=300)
        sent.append(work.__name__)
        return future

    monkeypatch.setattr(workers, "thread_count", lambda: 2)
    monkeypatch.setattr(workers, "_WORTHWHILE", 0.0)
    monkeypatch.setattr(workers._Workers, "submit", awaited)
    for shared, expected in zip(tables(), alone, strict=True):
        pd.testing.assert_frame_equal(shared, expected, check_exact=True)
    assert sent.count("fit_object") > 1 and sent.count("sample_object") > 1
