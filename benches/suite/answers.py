"""The right answer to each job, worked out plainly so that it shares no code with a contender."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path

from .errors import RunError
from .inputs import Input, fingerprint, write_atomically
from .paths import WORK


@dataclass(frozen=True)
class Answer:
    """The rows that a job must print, in any order, once each is put in `canonical` form."""

    rows: Callable[[Input], Iterable[str]]
    canonical: Callable[[str], str] = str

    def check(self, given: Input, output: Path) -> None:
        try:
            found = sorted(map(self.canonical, _rows_in(output)))
        except ValueError as error:
            raise RunError(f"unreadable answer: {error}") from error
        expected = _rows_in(self._cached(given))
        for right, row in zip_longest(expected, found):
            if row != right:
                raise RunError(
                    f"wrong answer: {len(found)} rows for {len(expected)}, "
                    f"and the first to differ is {row!r} for {right!r}"
                )

    def _cached(self, given: Input) -> Path:
        version = fingerprint(repr(given), Path(__file__).read_text())
        path = WORK / "answers" / f"{self.rows.__name__}-{version}"
        if not path.exists():
            write_atomically(path, sorted(self.rows(given)))
        return path


def _rows_in(path: Path) -> list[str]:
    text = path.read_bytes().decode()
    return text.removesuffix("\n").split("\n") if text else []


def _tuple_count(given: Input) -> list[str]:
    return [str(given.count)]


def _nothing(_: Input) -> list[str]:
    return []


def _lines(given: Input) -> Iterator[str]:
    return (line.removesuffix("\n") for line in given.lines())


def _words(given: Input) -> list[str]:
    return [word for line in given.lines() for word in line.split()]


def _word_counts(given: Input) -> Iterator[str]:
    counts: Counter[str] = Counter()
    # The largest texts repeat themselves, so each distinct line is split only once.
    for line, repeats in Counter(given.lines()).items():
        for word in line.split():
            counts[word] += repeats
    return (f"{word}\t{count}" for word, count in counts.items())


def _first_column_counts(given: Input) -> Iterator[str]:
    counts = Counter(line.partition(",")[0] for line in given.lines())
    return (f"{key}\t{count}" for key, count in counts.items())


def _statuses_by_minute(given: Input) -> Iterator[str]:
    entries = (line.split(" ", 9) for line in given.lines())
    counts = Counter((entry[8], entry[3].rpartition(":")[0]) for entry in entries)
    for (status, minute), count in counts.items():
        start = datetime.strptime(minute, "[%d/%b/%Y:%H:%M").replace(tzinfo=UTC)
        yield f"{status}\t{start}\t{count}"


def _campaign_views(given: Input) -> Iterator[str]:
    assert given.table is not None
    with given.table.open() as table:
        campaign_by_ad = {row["ad_id"]: row["campaign_id"] for row in csv.DictReader(table)}
    counts = Counter(
        (campaign_by_ad[event["ad_id"]], event["event_time"] // 10_000 * 10)
        for event in map(json.loads, given.lines())
        if event["event_type"] == "view"
    )
    for (campaign, start), count in counts.items():
        yield f"{campaign}\t{datetime.fromtimestamp(start, UTC)}\t{count}"


def _purchases(given: Input) -> Iterator[str]:
    for event in map(json.loads, given.lines()):
        if event["event_type"] == "purchase":
            kept = {name: event[name] for name in ("user_id", "ad_id", "event_type", "event_time")}
            yield json.dumps(kept, separators=(",", ":"))


def _window_row(row: str) -> str:
    """Leaves out the window's end, which not every contender prints."""
    key, start, *_, count = row.split("\t")
    return f"{key}\t{datetime.fromisoformat(start)}\t{count}"


TUPLE_COUNT = Answer(_tuple_count)
NOTHING = Answer(_nothing)
LINES = Answer(_lines)
WORDS = Answer(_words)
WORD_COUNTS = Answer(_word_counts)
FIRST_COLUMN_COUNTS = Answer(_first_column_counts)
STATUSES_BY_MINUTE = Answer(_statuses_by_minute, _window_row)
CAMPAIGN_VIEWS = Answer(_campaign_views, _window_row)
PURCHASES = Answer(_purchases)
