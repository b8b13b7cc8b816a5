"""Bodies that cost a server the most memory for their size, for the tests and the fault drill."""

import gzip
from itertools import count, islice

import numpy as np


def repeated(piece, size):
    return piece * (size // len(piece))


def numbered(pattern, size):
    """The pattern for 0, 1, 2 and so on, in at most `size` bytes."""
    return b"".join(pattern % number for number in islice(count(), size // len(pattern % size)))


def hours(rows):
    return np.datetime_as_string(np.datetime64("1900-01-01T00:00") + np.timedelta64(60, "m") * np.arange(rows)).astype(
        bytes
    )


def timed_table(series, size):
    header, row = ",".join(["time", *series]).encode() + b"\n", b",10.125" * len(series) + b"\n"
    return header + b"".join(stamp + row for stamp in hours((size - len(header)) // (16 + len(row))))


def json_bodies(size, width):
    """By name, a function that makes a body of up to about `size` bytes for a model of `width` series."""
    row = b"[" + b",".join([b"10.125"] * width) + b"]"
    rows = size // (len(row) + 20)

    def window(first, last=row):
        return b'{"window":[' + repeated(first + b",", size) + last + b"]}"

    def with_times(stamps):
        return b'{"window":[%s],"timestamps":["%s"]}' % (b",".join([row] * len(stamps)), b'","'.join(stamps))

    return {
        "numbers by name": lambda: b'{"window":{' + numbered(b'"%d":1,', size) + b'"a":1}}',
        "lists by name": lambda: b'{"window":{' + numbered(b'"%d":[1],', size) + b'"a":[1]}}',
        "unknown fields": lambda: b"{" + numbered(b'"%d":1,', size) + b'"window":[[1]]}',
        "numbers in `future`": lambda: b'{"window":[[1]],"future":{' + numbered(b'"%d":1,', size) + b'"a":1}}',
        "a long `future`": lambda: b'{"window":[[1]],"future":{"a":[' + repeated(b"1.5,", size) + b"1]}}",
        "many quantiles": lambda: b'{"window":[[1]],"quantiles":[' + repeated(b"0.5,", size) + b"1]}",
        "many names": lambda: b'{"window":[[1]],"series":[' + repeated(b'"abc",', size) + b'"a"]}',
        "one long text": lambda: '{"window":[[null]],"end":"😀'.encode() + repeated(b"u", size) + b'"}',
        "nested lists": lambda: b'{"window":[[1]],"a":[' + repeated(b"[[[]]],", size) + b"[]]}",
        "one row": lambda: b'{"window":[[' + repeated(b"1,", size) + b"1]]}",
        "empty rows": lambda: window(b"[]"),
        "rows of text": lambda: window(b'["a long piece of text"]'),
        "rows of NaN": lambda: window(row.replace(b"10.125", b"NaN", 1)),
        "a bad last row": lambda: window(row, b"[true]"),
        "times far apart": lambda: with_times(np.delete(hours(4_900_000 // width), np.s_[200:-200])),
        "ordinary rows": lambda: window(row),
        "ordinary rows with times": lambda: with_times(hours(rows)),
    }


def csv_bodies(size, series):
    head = b"1,2,3\n" * 200
    return {
        "gzipped spaces": lambda: gzip.compress(repeated(b"1  ", 5 * size), 1),
        "one row with spaces": lambda: repeated(b"1  ", size),
        "rows with spaces": lambda: repeated(b"1  2  3\n", size),
        "one column": lambda: repeated(b"10.125\n", size),
        "empty lines": lambda: head + repeated(b"\n", size - len(head)),
        "empty cells": lambda: head + repeated(b"," * 40_000 + b"\n", size - len(head)),
        "uneven rows": lambda: head + repeated(b"1000,2000\n", size - len(head)),
        "wide rows": lambda: repeated(b"10.125," * 40_000 + b"1\n", size),
        "words": lambda: head + numbered(b"w%d,x,y\n", size - len(head)),
        "UTF-16": lambda: repeated(b"1.5,2.5,3.5\n", size // 2).decode().encode("utf-16"),
        "a long table": lambda: b"unique_id,ds,y\n" + numbered(b"%d,2026-01-01,1\n", size),
        "ordinary rows with times": lambda: timed_table(series, size),
    }
