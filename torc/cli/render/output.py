"""Prints results to stdout in the chosen format, and everything else to stderr."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TextIO

import msgspec
import typer

from torc.cli import context
from torc.cli.render.tables import Column, cell, fitting, table_lines
from torc.util.batches import batches
from torc.util.text import printable

Record = Mapping[str, Any]

_BATCH = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+](?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity)")
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_encoder = msgspec.json.Encoder(enc_hook=str)


def say(text: str = "", *, color: str | None = None) -> None:
    """Print text, which may hold the user's own, to stdout."""
    _write(sys.stdout, text, color)


def note(text: str, *, color: str | None = None) -> None:
    """Print what is not a result to stderr."""
    _write(sys.stderr, text, color)


def warn(text: str) -> None:
    """Print a warning to stderr."""
    note(f"Warning: {text}", color="yellow")


def has_color(stream: TextIO) -> bool:
    """Whether text on a stream may be coloured."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show_record(record: Record, text: str | None = None) -> None:
    """Print one record. For people that is `text` if there is one, else a line for each key."""
    match context.output_format():
        case "json":
            show_json(record)
        case "csv":
            _show_csv([record], list(record))
        case _ if text is not None:
            say(text)
        case _:
            lines = [(f"{Column(key).heading}:", cell(value)) for key, value in record.items()]
            width = max((len(heading) for heading, _ in lines), default=0)
            say("\n".join(f"{heading:{width}} {value}".rstrip() for heading, value in lines))


def show_list(
    rows: Iterable[Record], columns: Sequence[str | Column], *, empty: str = "None found."
) -> None:
    """Print records as they come. JSON has all their keys; a table and CSV have `columns`."""
    shown = [Column(column) if isinstance(column, str) else column for column in columns]
    # Fetching comes before printing, so that an error leaves no half of a document.
    rest = iter(rows)
    first = list(islice(rest, _BATCH))
    rows = chain(first, rest)
    match context.output_format():
        case "json":
            _show_items(rows)
        case "csv":
            _show_csv(rows, [column.key for column in shown])
        case _ if not first:
            note(empty)
        case _:
            _show_table(rows, shown, first)


def stream_records(
    keys: Sequence[str], as_text: Callable[[Record], str]
) -> Callable[[Record], None]:
    """Return a function that prints one record at a time, each on a line."""
    match context.output_format():
        case "json":
            return show_json_line
        case "csv":
            return _csv_writer(keys)
        case _:
            return lambda record: say(as_text(record))


def show_json(document: Any) -> None:
    """Print a document as indented JSON."""
    write_json(msgspec.json.format(_encoder.encode(document), indent=2) + b"\n")


def show_json_line(document: Any) -> None:
    """Print a document as JSON on one line."""
    write_json(_encoder.encode(document) + b"\n")


def _write(stream: TextIO, text: str, color: str | None) -> None:
    text = printable(text, multiline=True)
    print(typer.style(text, fg=color) if color and has_color(stream) else text, file=stream)
    stream.flush()


def write_json(encoded: bytes) -> None:
    """Print JSON as UTF-8 whatever the locale, with every control character escaped."""
    if b"\x7f" in encoded or not encoded.isascii():
        encoded = _RAW_CONTROLS.sub(lambda c: f"\\u{ord(c[0]):04x}", encoded.decode()).encode()
    sys.stdout.flush()
    sys.stdout.buffer.write(encoded)
    sys.stdout.buffer.flush()


def _show_table(rows: Iterable[Record], columns: list[Column], sample: list[Record]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    kept = fitting(columns, sample, width) if width else columns
    for lines in table_lines(batches(rows, _BATCH), kept, width):
        sys.stdout.write("\n".join(lines) + "\n")
    if left_out := [column.heading for column in columns if column not in kept]:
        sys.stdout.flush()
        note(f"No room for {', '.join(left_out)}; `| cat` shows all.")


def _show_items(rows: Iterable[Record]) -> None:
    write_json(b'{"items": [')
    for number, batch in enumerate(batches(rows, _BATCH)):
        write_json((b",\n" if number else b"\n") + b",\n".join(map(_encoder.encode, batch)))
    write_json(b"\n]}\n")


def _show_csv(rows: Iterable[Record], keys: Sequence[str]) -> None:
    write = _csv_writer(keys)
    for row in rows:
        write(row)


def _csv_writer(keys: Sequence[str]) -> Callable[[Record], None]:
    """Prints the header."""
    import csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_field, keys))
    return lambda row: writer.writerow([_csv_field(row.get(key)) for key in keys])


def _csv_field(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = printable(value, multiline=True) if isinstance(value, str) else cell(value)
    # A spreadsheet would run such a field as a formula.
    is_formula = text.lstrip(" \n").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
