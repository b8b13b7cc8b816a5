import numpy as np
import pytest

from forecasting.readings import read_readings
from tests.models import readings_of, tiny_options, waves
from training.plan.planning import plan_new
from training.plan.wild_cells import without_wild_cells


@pytest.mark.parametrize("rows", [[0], [500], [1000], [1199], [7, 300, 301, 900], range(0, 1200, 9), range(40, 90)])
@pytest.mark.parametrize("reading", [4294967295, -999, 9.97e36])
def test_a_file_with_wild_cells_is_planned_as_one_with_gaps_and_the_first_is_named(rows, reading):
    wild, gapped = waves(), waves()
    wild[rows, 1], gapped[rows, 1] = reading, np.nan
    found, expected = (plan_new(readings_of(values), tiny_options("ridge"), None) for values in (wild, gapped))
    assert found.spec == expected.spec
    np.testing.assert_array_equal(found.readings.values, gapped)
    [note] = found.readings.notes
    assert f"'south' has a reading of {reading:.15g} at {found.readings.timeline.iso()[rows[0]]}" in note


@pytest.mark.parametrize(
    ("rows", "reading", "wild"),
    [
        ([500], 812.5, True),
        (range(100, 1200, 200), 5000.0, True),
        (range(500, 520), 50_000.5, True),
        (range(100, 1200, 100), 312.5, False),
        (range(1190, 1200), 1e6, False),
        ([500], 80.0, False),
    ],
)
def test_other_far_readings_are_wild_only_if_they_are_rare_and_have_ended(rows, reading, wild):
    values = waves()
    values[rows, 1] = reading
    assert np.isnan(without_wild_cells(readings_of(values)).values).sum() == len(rows) * wild


def test_the_few_sales_of_a_slow_item_are_not_wild():
    values = np.zeros((100, 3))
    values[[5, 50], 0], values[70, 1] = (1, 40), 0.01
    assert without_wild_cells(readings_of(values)).notes == ()


@pytest.mark.real_data
@pytest.mark.parametrize("file", ["fev/epf_np", "fev/epf_pjm", "air_quality_valencia", "traffic_first20"])
def test_the_peaks_of_real_prices_pollution_and_traffic_are_kept(real_data, file):
    readings = read_readings(real_data / f"{file}.parquet")
    assert without_wild_cells(readings).notes == readings.notes
