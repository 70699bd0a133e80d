"""Read recorded requests: Azure's CSV, Mooncake's JSON Lines, or a CSV of arrival, prompt and output."""

import json
import re
from datetime import UTC, datetime
from os import PathLike

from kvteach.errors import KVTeachError, whole
from kvteach.serving.request import Request
from kvteach.tables import read_lines, table_rows
from kvteach.units import parse_tokens

MOONCAKE_BLOCK_TOKENS = 512
COLUMNS = {
    "arrival": {"arrival", "arrivals", "arrivalsec", "arrivalseconds", "arrivaltime", "timestamp"},
    "prompt": {"contexttokens"}
    | {name + unit for name in ("prompt", "input") for unit in ("", "tokens", "len", "length")},
    "output": {"generatedtokens", "completiontokens"} | {"output" + unit for unit in ("", "tokens", "len", "length")},
}
EXPECTED = (
    "the columns arrival, prompt and output; Azure's TIMESTAMP, ContextTokens and GeneratedTokens; "
    "or Mooncake's one JSON object a line"
)


def read_trace(path: str | PathLike[str]) -> list[Request]:
    """Read the requests in a trace, in the file's order. Dates become seconds since the earliest of them."""
    lines = read_lines(path)
    first = next((line.lstrip() for line in lines if line.strip()), "")
    try:
        requests = _read_mooncake(lines) if first.startswith("{") else _read_table(lines)
    except KVTeachError as error:
        raise KVTeachError(f"{path}: {error}") from None
    if not requests:
        raise KVTeachError(f"{path} has a header but no requests")
    return requests


def _read_mooncake(lines: list[str]) -> list[Request]:
    requests = []
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                requests.append(_mooncake_request(json.loads(line)))
        except KVTeachError as error:
            raise KVTeachError(f"line {number}: {error}") from None
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "a value is too large")
            raise KVTeachError(f"line {number} is not one JSON object ({cause}): write a request a line") from None
    return requests


def _mooncake_request(record: object) -> Request:
    for key in ("timestamp", "input_length", "output_length"):
        if not isinstance(record, dict) or key not in record:
            raise KVTeachError(f"expected a JSON object with {key!r}")
    assert isinstance(record, dict)
    milliseconds, ids = record["timestamp"], record.get("hash_ids")
    if type(milliseconds) not in (int, float) or not 0 <= milliseconds <= 10**13:
        raise KVTeachError(f"timestamp must be a number of milliseconds from 0 to 10^13, not {milliseconds!r:.60}")
    if ids is not None and not (isinstance(ids, list) and all(type(block) in (int, str) for block in ids)):
        raise KVTeachError(f"hash_ids must be a list of whole numbers or strings, not {ids!r:.60}")
    prompt = whole(record["input_length"], "input_length", least=1)
    if ids and len(ids) > -(-prompt // MOONCAKE_BLOCK_TOKENS):
        raise KVTeachError(
            f"{len(ids):,} hash_ids are too many for {prompt:,} tokens in blocks of {MOONCAKE_BLOCK_TOKENS}"
        )
    output = whole(record["output_length"], "output_length")
    return Request(milliseconds / 1000, prompt, output, ids or (), MOONCAKE_BLOCK_TOKENS)


def _read_table(lines: list[str]) -> list[Request]:
    rows = list(table_rows(lines, lambda keys: all(names.intersection(keys) for names in COLUMNS.values()), EXPECTED))
    if not rows:
        return []
    when, prompt, output = (_column(role, list(rows[0][1])) for role in COLUMNS)
    dated = when == "timestamp" or ":" in rows[0][1][when]
    requests, dates = [], []
    line = 0
    try:
        if dated:
            for line, row in rows:  # noqa: B007 (the refusal below names the line)
                dates.append(_date(row[when]))
        earliest = min(dates, default=datetime.min)
        for index, (line, row) in enumerate(rows):  # noqa: B007
            arrival = (dates[index] - earliest).total_seconds() if dated else _seconds(row[when])
            requests.append(Request(arrival, _count(row[prompt], "prompt"), _count(row[output], "output")))
    except KVTeachError as error:
        raise KVTeachError(f"line {line}: {error}") from None
    return requests


def _column(role: str, keys: list[str]) -> str:
    found = [key for key in keys if key in COLUMNS[role]]
    if len(found) > 1:
        raise KVTeachError(f"the columns {found[0]!r} and {found[1]!r} could both be the {role}: rename one")
    return found[0]


def _date(text: str) -> datetime:
    try:
        # Without the colon, a count of seconds such as 20231116 would pass for a date.
        date = datetime.fromisoformat(text if ":" in text else "")
    except ValueError:
        raise KVTeachError(
            f"cannot read {text!r:.60} as a time: write it like 2023-11-16 18:15:46.68, "
            "or give seconds in a column named arrival"
        ) from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _seconds(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise KVTeachError(f"the comma in arrival {text!r} could mark decimals or thousands: write seconds like 1250.5")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise KVTeachError(f"cannot read arrival {text!r:.60}: write seconds like 1250.5") from None


def _count(text: str, name: str) -> int:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if not text:
        raise KVTeachError(f"the {name} length is missing")
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise KVTeachError(f"the point in {name} {text!r} could mark decimals or thousands: write it like 4096")
    return parse_tokens(text, name)
