"""What a file cannot say about itself. Each field is a command-line flag and is kept in the manifest."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    time_column: str | None = Field(
        default=None, description="the column of times, or a date column and a time column as DATE,TIME"
    )
    columns: tuple[str, ...] = Field(default=(), description="the series to read; the default is all")
    missing_values: tuple[str, ...] = Field(
        default=(), description="numbers or words that stand for a missing reading, such as -200"
    )
    timezone: str | None = Field(default=None, description="the IANA zone of the times, such as Europe/Berlin")
    hour_ending: bool = Field(
        default=False, description="each time marks the end of its interval, as in 01:00 to 24:00"
    )
    freq: str | None = Field(default=None, description="the step between rows, such as 15min, h, D, B, W-MON, MS or ME")
    aggregate: Literal["mean", "sum", "last"] | None = Field(
        default=None, description="how to combine the readings that fall in one step"
    )
    date_format: str | None = Field(
        default=None, description="how dates are written, in strptime codes, when day and month are unclear"
    )
    id_column: str | None = Field(
        default=None, description="in a long table, the column that names the series, or several as A,B"
    )
    value_column: str | None = Field(default=None, description="in a long table, the column of readings")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="the decimal mark, when numbers such as 1,234 can be read both ways"
    )
    sheet: str | None = Field(
        default=None, description="the sheet of a workbook; the default is the first with readings"
    )
    encoding: str | None = Field(
        default=None, description="the encoding of text that is neither Unicode nor Windows-1252"
    )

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
