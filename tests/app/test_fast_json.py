import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.wire.fast_json import parse_regular
from app.wire.faults import checked_fields
from app.wire.fields import ForecastRequest
from app.wire.json_body import decode_json_quickly
from app.wire.plain_json import parse_any
from forecasting.errors import InputError
from tests.app.large_bodies import json_bodies

names = st.text('anulN[]"\\é', max_size=5) | st.sampled_from(["null", "NaN", "load [kW]"])
numbers = st.sampled_from([None, 9e99, np.nan]) | st.integers(-(10**20), 10**20) | st.floats(allow_infinity=False)
cells = numbers | numbers | st.booleans() | names | st.lists(numbers, max_size=2)


@st.composite
def requests(draw):
    width = draw(st.integers(1, 3))
    line = draw(st.sampled_from([st.lists(numbers, min_size=width, max_size=width), st.lists(cells, max_size=3)]))
    window = draw(st.lists(line, max_size=3) | st.dictionaries(names, line, max_size=3))
    optional = {
        "series": st.none() | st.lists(names),
        "end": st.none() | names,
        "horizon": st.sampled_from([None, 2, 9e99]),
        "future": st.dictionaries(names, st.lists(numbers.filter(lambda n: n == n) | names, max_size=2), max_size=2),
        "quantiles": st.none() | st.lists(st.sampled_from([None, 0.5, 9e99]), max_size=2),
    }
    return {"window": window} | draw(st.fixed_dictionaries({}, optional=optional))


@st.composite
def bodies(draw):
    lists = st.fixed_dictionaries({"windows": st.lists(requests(), max_size=2)}, optional={"end": st.none() | names})
    return json.dumps(draw(requests() | lists), ensure_ascii=draw(st.booleans())).encode()


@settings(max_examples=500)
@given(bodies())
def test_the_fast_reading_agrees_with_the_general_one_or_stands_aside(body):
    if not (fast := parse_regular(body)):
        return
    # The decoder goes on to check the fields of either, so those must be refused alike.
    try:
        general = parse_any(body)
    except InputError:
        with pytest.raises(InputError):
            [checked_fields(ForecastRequest, each.fields | {"window": []}) for each in getattr(fast, "items", [fast])]
        return
    assert getattr(fast, "shared", None) == getattr(general, "shared", None)
    for one, other in zip(getattr(fast, "items", [fast]), getattr(general, "items", [general]), strict=True):
        np.testing.assert_array_equal(one.values, other.values)
        assert one.names == other.names
        fields = (checked_fields(ForecastRequest, each.fields | {"window": []}) for each in (one, other))
        assert next(fields) == next(fields)


def test_usual_requests_take_the_fast_reading():
    by_name = parse_regular(b'{"window": {"load [kW]": [1, null], "b": [NaN, 2.5]}, "quantiles": [0.1]}')
    np.testing.assert_array_equal(by_name.values, [[1, np.nan], [np.nan, 2.5]])
    assert parse_regular(b'{"window": [[1, 2]], "series": ["a[0]", "b"]}').values.tolist() == [[1, 2]]


@pytest.mark.parametrize("reading", [2, None])
def test_fields_sent_as_null_take_the_fast_reading(reading):
    unset = dict.fromkeys(ForecastRequest.model_fields.keys() - {"window"})
    parsed = parse_regular(json.dumps(unset | {"window": [[1, reading]]}).encode())
    assert parsed.fields == unset
    np.testing.assert_array_equal(parsed.values, np.array([[1, reading]], float))


@pytest.mark.parametrize("shape", ["a long `future`", "nested lists", "empty rows", "a bad last row"])
def test_the_server_itself_leaves_slow_bodies_to_a_child_process(zoo, shape):
    spec, bodies = zoo.open("naive").manifest.spec, json_bodies(200_000, 3)
    [request] = decode_json_quickly(spec, bodies["ordinary rows"](), {}).requests
    assert request.query.window.shape == (spec.window, 3)
    assert decode_json_quickly(spec, bodies[shape](), {}) is None
