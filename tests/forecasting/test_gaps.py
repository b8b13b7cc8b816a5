import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from forecasting.models.gaps import fill_gaps


@given(
    arrays(np.float32, array_shapes(min_dims=3, max_dims=3, max_side=7), elements=st.just(np.nan) | st.integers(-9, 9))
)
def test_each_series_of_each_window_is_interpolated_from_itself_alone(windows):
    filled = windows.copy()
    missing = fill_gaps(filled)
    assert (missing is None) == (not np.isnan(windows).any())
    rows = np.arange(windows.shape[1])
    for sample, series in np.ndindex(windows.shape[::2]):
        lane = windows[sample, :, series]
        present = ~np.isnan(lane)
        expected = np.interp(rows, rows[present], lane[present]) if present.any() else 0
        np.testing.assert_allclose(filled[sample, :, series], expected, atol=1e-5)
