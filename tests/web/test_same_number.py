"""One patient gets one number from Python, REST, a batch, the command line and the form."""

import html
import re
import signal
from random import Random

import polars as pl
import pytest
from typer.testing import CliRunner

import prognosa
from benchmarks.service import as_csv, made_up_patients
from prognosa.batch.template import as_cell
from prognosa.cli import app


def figures(answer):
    """An answer's main figures, under the names of a scored table's columns."""
    if "risk" in answer:
        limits = {f"risk_{end}": limit for end, limit in answer["interval"].items()}
        return {"risk": answer["risk"], **limits}
    if "scores" in answer:
        return {k: v for k, v in answer.items() if not re.match("model|cautions|scores", k)}
    lists = ("survival", "survival_surgery_only", "death_breast_cancer", "death_other")
    return {f"{name}_{year}": answer[name][year - 1] for name in lists for year in (5, 10, 15)}


def test_all_interfaces_for_programs_agree(client, model, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the command sets a handler
    patients, path = made_up_patients(model, 12, Random(7)), f"/api/v1/models/{model.id}"
    answers = [model.predict(patient).model_dump(mode="json") for patient in patients]
    assert [client.post(f"{path}/predict", json=each).json() for each in patients] == answers

    table, output = tmp_path / "patients.csv", tmp_path / "scored.csv"
    table.write_bytes(as_csv(patients))
    done = CliRunner().invoke(app, ["predict", model.id, str(table), "-o", str(output)])
    assert done.exit_code == 0, done.output
    for upload in (f"{path}/batch", f"/calculators/{model.id}/table"):
        assert (
            client.post(upload, files={"file": table.read_bytes()}).content == output.read_bytes()
        )
    array = client.post(f"{path}/batch", json=patients).json()["results"]
    assert [row["cautions"] for row in array] == [answer["cautions"] for answer in answers]
    for rows in (array, pl.read_csv(output).to_dicts(), prognosa.predict(model, table).to_dicts()):
        for row, expected in zip(rows, map(figures, answers), strict=True):
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_the_form_shows_that_number(client, model):
    answer = model.predict(model.example).model_dump()
    entries = {name: as_cell(value) for name, value in model.example.items()}
    entries = {
        name: str(v).lower() if isinstance(v := model.example[name], bool) else text
        for name, text in entries.items()
    }
    page = client.post(f"/calculators/{model.id}", data=entries).text
    headline = html.unescape(re.search(r'class="headline".*?</h2>', page, re.DOTALL)[0])
    if "scores" in answer:
        assert all(score["shown"] in page for score in answer["scores"])
        assert any(s["group"] and s["group"]["label"] in headline for s in answer["scores"])
    else:
        share = answer["risk"] if "risk" in answer else answer["survival"][9]
        assert f"{round(100 * share)} of 100" in headline
