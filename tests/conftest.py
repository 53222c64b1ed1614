import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With PROGNOSA_REQUIRE_ALL_TESTS set, as in CI, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("PROGNOSA_REQUIRE_ALL_TESTS"):
        report.outcome = "failed"
        report.longrepr = f"This test may not be skipped here: {report.longrepr}"
    return report
