"""What a file cannot say about itself. Each field is a command-line flag and is kept in the manifest."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr


def newer_field(default: Any, description: str | None = None) -> Any:
    """A field that is stored only when it is used, because 0.1.1 refuses a manifest with fields it does not know."""
    return Field(default, description=description, exclude_if=lambda value: value == default)


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    time_column: str | None = Field(default=None, description="the column of times, several as DATE,TIME, or none")
    columns: tuple[str, ...] = Field(default=(), description="the series to read; the default is all")
    missing_values: tuple[str, ...] = Field(default=(), description="numbers or words that mean missing, such as -200")
    timezone: str | None = Field(default=None, description="the IANA zone of the times, such as Europe/Berlin")
    hour_ending: bool = Field(default=False, description="each time marks the end of its interval, as 24:00 does")
    freq: str | None = Field(default=None, description="the step between rows, such as 15min, h, D, B, W-MON, MS or ME")
    aggregate: Literal["mean", "sum", "last"] | None = Field(default=None, description="how to combine a step's rows")
    date_format: str | None = Field(default=None, description="how dates are written, in strptime codes")
    id_column: str | None = Field(default=None, description="in a long table, the column or columns that name a series")
    value_column: str | None = Field(default=None, description="in a long table, the column of readings")
    decimal: Literal["point", "comma"] | None = Field(default=None, description="the decimal mark, if 1,234 is unclear")
    sheet: str | None = Field(default=None, description="the sheet of a workbook; by default the first with readings")
    encoding: str | None = Field(default=None, description="the encoding of text, if not Unicode or Windows-1252")
    absent: Literal["zero", "missing"] | None = newer_field(None, "what a step without a row stands for")
    across: Literal["times", "series"] | None = newer_field(None, "what numbered or dated columns are")
    row_year: Literal["start", "end"] | None = newer_field(None, "which year names a row that runs over New Year")
    known: tuple[str, ...] = newer_field((), "columns whose coming values are known, such as a planned price")
    static: tuple[str, ...] = newer_field((), "in a long table, columns that describe each series, such as its region")
    categorical: tuple[str, ...] = newer_field((), "known or static columns whose numbers are only labels")
    align: Literal["ends", "steps"] | None = newer_field(None, "what lines up the series of a table that counts steps")
    step_size: float | None = newer_field(None, "in a file that counts its steps, how much the count rises by")

    _inherited: frozenset[str] | None = PrivateAttr(default=None)

    def for_later_files(self, overrides: "ReadOptions") -> "ReadOptions":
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
