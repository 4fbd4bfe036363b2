import dataclasses
import json

import matplotlib.pyplot as plt
import pytest

import seedwise as sw

from tests.samples import members

POOL = sw.Pool(*members(), members=["<b>a</b>", "$x^$", *"cdef"])


@pytest.mark.parametrize("analyse", [sw.stability, sw.compare, sw.select, sw.report])
def test_every_result_keeps_the_record_contract(analyse):
    result = analyse(POOL)
    assert json.loads(result.to_json()) == result.to_dict()
    assert result.verdict[0] in repr(result)
    assert "<b>" not in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.findings = ()


@pytest.mark.parametrize("analyse", [sw.stability, sw.compare, sw.select])
def test_results_plot_on_the_given_axes(analyse):
    figure, ax = plt.subplots()
    assert analyse(POOL).plot(ax) is ax
    assert ax.has_data()
    figure.canvas.draw()
    plt.close(figure)


def test_headlines_are_plain_unrounded_floats_inside_their_intervals():
    result = sw.stability(POOL)
    for name, (low, high) in result.intervals.items():
        assert type(getattr(result, name)) is float
        assert low < getattr(result, name) < high
        assert result.to_dict()[name] == getattr(result, name)
    assert result.intervals["variance"].resampled == "rows and members"
    assert list(result.rows.to_frame())[:3] == ["id", "flip_rate", "variance"]
