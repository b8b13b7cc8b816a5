"""The rows that a stream holds. Taking an arrival gives a new history, so that a refused request changes nothing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from app.streams.arrival import Arrival
from app.streams.inputs import HeldInput, updated
from app.streams.rows import Rows, columns_of, rearranged
from app.wire.limits import MAX_CELLS, MAX_INPUTS, MAX_SERIES
from forecasting.arrays import Units
from forecasting.errors import TooLargeError
from forecasting.readings import Readings, TimeGrid, Timeline
from forecasting.readings.readings import Input
from forecasting.spec import Spec

# More than a window is kept, so that a version with a longer one can take over.
WINDOWS_KEPT, MOST_SPARE_CELLS = 4, 500_000


class Change(NamedTuple):
    """The rows from `start` on, before and after an arrival, in the stream's columns."""

    start: int
    before: Units
    after: Units
    first_new: int
    """The position after the last row that the stream had."""


class History(NamedTuple):
    grid: TimeGrid
    series: tuple[str, ...]
    """The columns of all its tables."""
    wanted: tuple[str, ...]
    """Those of the newest whole window, and any that were appended since."""
    rows: Rows
    first: int
    """The position of the oldest row that was ever sent."""
    last: int
    length: int
    """How many rows are kept."""
    inputs: Mapping[str, HeldInput]
    static: Mapping[str, HeldInput]

    @classmethod
    def empty(cls, arrival: Arrival) -> History:
        series = arrival.readings.series
        return cls(arrival.grid, series, series, Rows(len(series), {}), arrival.first, arrival.first - 1, 0, {}, {})

    @property
    def oldest(self) -> int:
        """The position of the oldest row that it can still hold."""
        return self.last + 1 - self.length

    @property
    def size(self) -> int:
        return self.rows.size + sum(each.rows.size for each in (*self.inputs.values(), *self.static.values()))

    def lacks(self, position: int) -> bool:
        return bool(np.isnan(self.rows.span(position, position + 1)).all())

    def with_series(self, names: tuple[str, ...]) -> History:
        """With a column for each of `names`. Those of series that have gone make way for new ones."""
        if names == self.series or (held := set(self.series)).issuperset(names):
            return self
        new = [name for name in names if name not in held]
        counts = (~np.isnan(self.rows.span(self.oldest, self.last + 1))).sum(0)
        needed = {*self.wanted, *names}
        kept = [name for name, count in zip(self.series, counts, strict=True) if count or name in needed]
        if len(series := (*kept, *new)) > MAX_SERIES or len(series) * self.length > MAX_CELLS + MOST_SPARE_CELLS:
            raise TooLargeError(
                f"a stream may hold {MAX_SERIES:,} series and {MAX_CELLS:,} readings; "
                f"with the {len(held):,} series that it has, these would be more"
            )
        sources = columns_of(series, self.series)
        inputs, static = (
            {name: each._replace(rows=each.rows.with_columns(sources)) for name, each in group.items()}
            for group in (self.inputs, self.static)
        )
        return self._replace(series=series, rows=self.rows.with_columns(sources), inputs=inputs, static=static)

    def taking(self, arrival: Arrival, spec: Spec, appends: bool) -> tuple[History, Change]:
        """It must have the arrival's series already."""
        sent, width = arrival.readings, len(self.series)
        window = min(spec.window, MAX_CELLS // width)
        length = max(self.length, window + min((WINDOWS_KEPT - 1) * window, MOST_SPARE_CELLS // width))
        last = max(self.last, arrival.last)
        oldest = last + 1 - length
        if self.first < self.oldest:
            # When `length` grows, only a whole window can bring back rows that have been let go of.
            oldest = max(oldest, self.oldest if appends else min(self.oldest, arrival.first))
        start = max(arrival.first, min(oldest, self.last + 1))
        change = self._change(arrival, start)
        rows = self.rows.written(stored := max(start, oldest), change.after[stored - start :])
        if len(rows.blocks) > len(self.rows.blocks):
            rows = rows.within(oldest, last + 1)

        wanted, inputs, static = self.wanted, self.inputs, self.static
        if not appends and arrival.last == last:
            wanted, inputs = sent.series, {name: inputs[name] for name in sent.inputs if name in inputs}
            static = {}
        elif sent.series != wanted and appends:
            # The caller's order, if it names all the series.
            wanted = tuple(dict.fromkeys((*wanted, *sent.series)))
            wanted = sent.series if len(wanted) == len(sent.series) else wanted
        first = min(self.first, arrival.first) if self.first >= oldest else self.first
        history = History(arrival.grid, self.series, wanted, rows, first, last, last + 1 - oldest, inputs, static)
        if sent.inputs or sent.static or inputs:
            history = history._with_inputs(arrival, stored, spec.horizon, erases=not appends)
        return history, change

    def window(self, spec: Spec, zone: str | None) -> Readings:
        """The newest rows, as a caller would have sent them."""
        start, stop = max(self.first, self.last + 1 - spec.window), self.last + 1
        columns = None if self.wanted == self.series else columns_of(self.wanted, self.series)

        def wanted(values: Units) -> Units:
            return values if columns is None else values.take(columns, axis=-1)

        inputs, static = {}, {}
        for name, held in self.inputs.items():
            values, categories = held.span(start, min(max(held.stop, stop), stop + spec.horizon))
            inputs[name] = Input(wanted(values), categories)
        for name, held in self.static.items():
            static[name] = Input(wanted(held.rows.span(0, 1)[0]), held.categories)
        timeline = Timeline(self.grid, start, stop - start, zone)
        return Readings(wanted(self.rows.span(start, stop)), self.wanted, timeline, inputs=inputs, static=static)

    def _change(self, arrival: Arrival, start: int) -> Change:
        values, sent_rows = arrival.spread_out(arrival.readings.values, start)
        before = self.rows.span(start, arrival.last + 1)
        if arrival.readings.series == self.series and sent_rows is None and arrival.erases:
            return Change(start, before, values, self.last + 1)
        sources = columns_of(self.series, arrival.readings.series)
        values = rearranged(values, sources)
        sent = ~np.isnan(values)
        if arrival.erases:
            sent = (sources >= 0) & (True if sent_rows is None else sent_rows[:, None])
        return Change(start, before, np.where(sent, values, before), self.last + 1)

    def _with_inputs(self, arrival: Arrival, start: int, horizon: int, erases: bool) -> History:
        sent, inputs, static = arrival.readings, dict(self.inputs), dict(self.static)
        sources = columns_of(self.series, sent.series)
        for name, (values, categories) in sent.inputs.items():
            coming = values[len(sent.values) :][: max(horizon, self.length)]
            table = rearranged(np.vstack([arrival.spread_out(values, start)[0], coming]), sources)
            inputs[name] = updated(inputs.get(name), start, Input(table, categories), erases)
        for name, (values, categories) in sent.static.items():
            static[name] = updated(static.get(name), 0, Input(rearranged(values[None], sources), categories), erases)
        if max(len(inputs), len(static)) > MAX_INPUTS:
            raise TooLargeError(f"a stream may have {MAX_INPUTS} inputs and as many attributes; found more")
        inputs = {name: each._replace(rows=each.rows.within(self.oldest, each.stop)) for name, each in inputs.items()}
        return self._replace(inputs=inputs, static=static)
