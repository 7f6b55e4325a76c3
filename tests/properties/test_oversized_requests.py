"""A request that no machine could hold is refused before any of it is read or made."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_presentation_changes_nothing import numerical_functions

from napari_robust_templates.core.errors import InputError, check_size

SCRIPT = Path(__file__).with_name("oversized_requests.py")
NAMES_THE_LIMIT = r"InputError: .*(limit is|at most|over|may have|must have|to|but it is)\D{0,30}\d"
TAKE_ONLY_RESULTS = ["summarise_objects", "colocalise"]


def test_every_numerical_function_has_a_request():
    source = SCRIPT.read_text()
    assert [name for name in numerical_functions() if f"rt.{name}(" not in source] == TAKE_ONLY_RESULTS


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_each_is_refused_under_a_memory_cap():
    child = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, timeout=900)
    assert child.returncode == 0, child.stderr
    endings = [(name, text) for name, texts in json.loads(child.stdout).items() for text in texts]
    assert len(endings) > 100
    assert [(name, text) for name, text in endings if not re.match(NAMES_THE_LIMIT, text)] == []


def test_the_limit_itself_is_allowed_and_sizes_do_not_overflow():
    check_size((10, 100), 1000, "image", "pixels")
    with pytest.raises(InputError, match=r"^image: 1,001 pixels are too many; the limit is 1,000\. Crop\.$"):
        check_size((7, 143), 1000, "image", "pixels", "Crop.")
    with pytest.raises(InputError, match="limit"):
        check_size(np.array([2**32, 2**32]), 1000, "image", "pixels")
