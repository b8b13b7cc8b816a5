"""One JSON line per event on standard error. Keys, passwords and readings are never passed here."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson


def log(level: str, event: str, fault: BaseException | None = None, **fields: Any) -> None:
    if fault is not None:
        # An exception's message may quote readings; its type and place do not.
        frames = traceback.extract_tb(fault.__traceback__)[-8:]
        fields |= {"fault": type(fault).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}
    record = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    try:
        sys.stderr.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE).decode())
    except OSError, TypeError:
        return  # A full disk or a closed pipe must not fail a request.


class LibraryHandler(logging.Handler):
    """Puts uvicorn's and other libraries' records into the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        fault = record.exc_info[1] if record.exc_info else None
        log(record.levelname.lower(), record.name, fault, detail=record.getMessage())


LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"lines": {"()": "app.logs.LibraryHandler"}},
    "root": {"handlers": ["lines"], "level": "WARNING"},
    "loggers": {"uvicorn": {"level": "INFO"}},
}
