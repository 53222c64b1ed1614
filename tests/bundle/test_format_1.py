"""Bundles and recipes as users stored them. Never remake these fixtures: migrate the old format."""

import json

import pytest

import prognosa
from prognosa.kinds import KINDS
from tests.support import FIXTURES, assert_alike

RECORD = FIXTURES / "format_1"
CASES = [json.loads(line) for line in (RECORD / "answers.jsonl").read_text("utf-8").splitlines()]


def cases_of(bundle):
    return [case for case in CASES if case["bundle"] == bundle.name]


@pytest.mark.parametrize("path", sorted(RECORD.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_bundle_gives_the_answers_that_it_gave(path):
    model = prognosa.load_model(path)
    assert cases_of(path)
    for case in cases_of(path):
        answer = model.predict(case["request"]).model_dump(mode="json")
        assert_alike({key: answer[key] for key in case["answer"]}, case["answer"], rel=1e-8)


@pytest.mark.parametrize("path", sorted(RECORD.glob("*.toml")), ids=lambda path: path.stem)
def test_a_stored_recipe_fits_the_model_that_it_fitted(path):
    model = prognosa.fit(path).model
    for case in cases_of(path.with_suffix(".json")):
        answer = model.predict(case["request"]).model_dump(mode="json", exclude={"model_hash"})
        assert_alike(answer, {key: case["answer"][key] for key in answer})


def test_every_kind_is_on_record():
    assert {json.loads(path.read_bytes())["kind"] for path in RECORD.glob("*.json")} == set(KINDS)
