"""What tests in several folders need."""

import json
import math
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


def shared(name):
    """A file of the `shared` folder beside the checkout. Without it the test is skipped."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of the repository")
    return path


def reference(name):
    return json.loads(shared(f"reference/{name}.json").read_text())


def assert_alike(found, expected, where="", rel=1e-5):
    """Nested JSON is equal, but for the rounding that differs between processors."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key in expected:
            assert_alike(found[key], expected[key], f"{where}.{key}", rel)
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), where
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_alike(*pair, f"{where}[{index}]", rel)
    elif isinstance(expected, float):
        assert math.isclose(found, expected, rel_tol=rel, abs_tol=1e-9), (where, found, expected)
    else:
        assert found == expected, where
