"""What a file cannot say about itself. Each field is a command-line flag and is kept in the manifest."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    time_column: str | None = Field(None, description="the column of times, several as DATE,TIME, or none")
    columns: tuple[str, ...] = Field((), description="the series to read; the default is all")
    missing_values: tuple[str, ...] = Field((), description="numbers or words that mean missing, such as -200")
    timezone: str | None = Field(None, description="the IANA zone of the times, such as Europe/Berlin")
    hour_ending: bool = Field(False, description="each time marks the end of its interval, as 24:00 does")
    freq: str | None = Field(None, description="the step between rows, such as 15min, h, D, B, W-MON, MS or ME")
    aggregate: Literal["mean", "sum", "last"] | None = Field(None, description="how to combine a step's rows")
    date_format: str | None = Field(None, description="how dates are written, in strptime codes")
    id_column: str | None = Field(None, description="in a long table, the column or columns that name a series")
    value_column: str | None = Field(None, description="in a long table, the column of readings")
    decimal: Literal["point", "comma"] | None = Field(None, description="the decimal mark, if 1,234 is unclear")
    sheet: str | None = Field(None, description="the sheet of a workbook; by default the first with readings")
    encoding: str | None = Field(None, description="the encoding of text, if not Unicode or Windows-1252")
    absent: Literal["zero", "missing"] | None = Field(None, description="what a step without a row stands for")
    across: Literal["times", "series"] | None = Field(None, description="what numbered or dated columns are")
    row_year: Literal["start", "end"] | None = Field(None, description="which year names a row that runs over New Year")
    known: tuple[str, ...] = Field((), description="columns whose coming values are known, such as a price")
    static: tuple[str, ...] = Field((), description="in a long table, attributes of each series, such as a region")
    categorical: tuple[str, ...] = Field((), description="inputs whose numbers are only labels")
    align: Literal["ends", "steps"] | None = Field(None, description="what lines up series that count steps")
    step_size: float | None = Field(None, description="in a file that counts its steps, how much the count rises by")

    _inherited: frozenset[str] | None = PrivateAttr(default=None)

    def for_later_files(self, overrides: ReadOptions) -> ReadOptions:
        """A model's stored options, with the caller's on top.

        What readings mean (missing values, zone, hour-ending, aggregation) always carries over. How the
        training file was laid out and spelt is only a hint, since a later file may be saved otherwise.
        """
        given = overrides.model_dump(exclude_defaults=True)
        given["missing_values"] = tuple(dict.fromkeys(self.missing_values + overrides.missing_values))
        later = self.model_copy(update=given)
        later._inherited = frozenset(ReadOptions.model_fields.keys() - given.keys())
        return later

    @property
    def follows_training(self) -> bool:
        return self._inherited is not None

    def insists_on(self, field: str) -> bool:
        """Whether the field was set for this very file, so that a file which disagrees is a mistake."""
        return bool(getattr(self, field)) and field not in (self._inherited or ())


NO_OPTIONS = ReadOptions()
LIST_OPTIONS = tuple(name for name, value in NO_OPTIONS if value == ())
