from benchmarks.fuzz import fuzz
from benchmarks.service import requests_answered, serving


def test_schemathesis_finds_no_fault_in_any_operation(client):
    operations = len(client.app.openapi()["paths"])
    with serving("--no-access-log") as service:
        done = fuzz(service.url, seed=1, examples=4, phases="examples,fuzzing")
        assert done.returncode == 0, done.stdout + done.stderr
        assert f"Tested: {operations}\n" in done.stdout
        assert requests_answered(service.url, "2") > operations
        assert requests_answered(service.url, "5") == 0
