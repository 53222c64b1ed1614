import pytest
from hypothesis import given
from hypothesis import strategies as st

from prognosa.web.pages.charts import Axis, Plot
from prognosa.web.pages.figures import duration, of_hundred, percent, points, two_outcomes


@pytest.mark.parametrize(
    ("probability", "words", "shown"),
    [
        (0, "fewer than 1", "<1%"),
        (0.0049, "fewer than 1", "<1%"),
        (0.005, "about 1", "1%"),
        (0.125, "about 13", "13%"),
        (0.9949, "about 99", "99%"),
        (0.9951, "more than 99", ">99%"),
        (1, "more than 99", ">99%"),
    ],
)
def test_rounding_never_claims_certainty(probability, words, shown):
    assert (of_hundred(probability, "about "), percent(probability)) == (words, shown)


@given(st.floats(0, 1), st.sampled_from(["well", "event"]))
def test_icons_add_up_and_show_both_outcomes(probability, glyph):
    groups = two_outcomes(probability, "these", glyph, "those")
    assert sum(group.count for group in groups) == 100
    assert all(group.count and group.shown not in ("0", "100") for group in groups)


def test_a_small_difference_keeps_its_sign():
    shown = [points(x).replace("\N{MINUS SIGN}", "-") for x in (0.0691, 1e-4, -1e-4, -0.012, 0)]
    assert shown == ["6.9", "<0.1", ">-0.1", "-1.2", "0.0"]


def test_durations():
    assert list(map(duration, (0.25, 0.3, 1, 2.5))) == [
        "3 months",
        "0.3 years",
        "1 year",
        "2.5 years",
    ]


@given(st.floats(0, 20), st.floats(0.01, 40))
def test_ticks_are_few_and_on_the_axis(start, span):
    positions = [position for position, _ in Axis("", start + span, start).ticks]
    assert 2 <= len(positions) <= 7
    assert positions[0] >= 0 and positions[-1] <= 100


def test_a_band_goes_out_along_its_lower_edge_and_back_along_its_upper():
    plot = Plot(Axis("", 4), "")
    plot.band("", [0, 1], [0, 0.1], [0, 0.3])
    assert plot.marks[0].path == "M0 100L25 90L25 70L0 100Z"
