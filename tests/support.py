"""What tests in several folders need."""

import json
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
