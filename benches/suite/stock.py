"""The rate of each stock component: one task of it, between a cheap source and `std.discard`."""

from dataclasses import dataclass
from pathlib import Path

from . import answers, records
from .inputs import Lines
from .model import Contender, Job
from .programs import Gale, Launch

_LINES = """
[spouts.source]
component = "std.file"
config = { path = "${INPUT}" }
"""

_NUMBERS = """
[spouts.source]
component = "std.sequence"
config = { count = "${COUNT}" }
"""

# A thousand keys, and `n` serves as a time in milliseconds.
_KEYED_NUMBERS = """
[spouts.numbers]
component = "std.sequence"
config = { count = "${COUNT}" }

[bolts.source]
component = "std.map"
inputs = ["numbers"]
config = { set = { key = "n % 1000" } }
"""

_SECOND_INPUT = """
[bolts.other]
component = "std.map"
inputs = ["numbers"]
config = { set = { key = "n % 1000" } }
"""


@dataclass(frozen=True)
class _Stock(Gale):
    """Its `topology` is the file's text."""

    def topology_file(self, launch: Launch) -> Path:
        file = launch.scratch / "stock.toml"
        file.write_text(self.topology)
        return file


def _bolt(
    source: str, name: str, config: str = "", inputs: str = '"source"', share: float = 1
) -> Contender:
    component = name.partition("-")[0]
    topology = f"""{source}
[bolts.measured]
component = "std.{component}"
inputs = [{inputs}]
config = {{ {config} }}
"""
    if component not in ("write", "discard"):
        topology += '[bolts.end]\ncomponent = "std.discard"\ninputs = ["measured"]\n'
    return Contender(name, _Stock(topology), share=share, silent=True)


def _text_job(name: str, what: str, lines: Lines, *bolts: Contender) -> Job:
    summary = f"Stock components on {what} from std.file"
    contenders = [_bolt(_LINES, "discard"), *bolts]
    return Job(f"stock-{name}", summary, 2_000_000, answers.NOTHING, contenders, lines=lines)


def _parser(format: str, config: str = "") -> Contender:
    return _bolt(_LINES, f"parse-{format}", f'format = "{format}"{config and ", "}{config}')


_WINDOWS = 'length = "1m", time = "n"'
_SUMS = 'aggregates = { hits = "count", total = "sum(n)" }'

JOBS = [
    Job(
        "stock-numbers",
        "Stock components on numbers from std.sequence; those with a key get it from std.map",
        20_000_000,
        answers.NOTHING,
        [
            _bolt(_NUMBERS, "discard"),
            _bolt(_NUMBERS, "filter", 'where = "n % 3 == 0"'),
            _bolt(_NUMBERS, "map", 'set = { key = "n % 1000" }'),
            _bolt(_NUMBERS, "route", 'streams = { thirds = "n % 3 == 0" }'),
            _bolt(_NUMBERS, "throttle", "rate = 1e12"),
            _bolt(_KEYED_NUMBERS, "count", 'by = ["key"]'),
            _bolt(_KEYED_NUMBERS, "aggregate", f'by = ["key"], {_SUMS}'),
            _bolt(_KEYED_NUMBERS, "dedupe", 'by = ["key"], within = "1m", time = "n"'),
            _bolt(_KEYED_NUMBERS, "lookup", 'path = "${TABLE}", by = "key", fields = ["name"]'),
            _bolt(_KEYED_NUMBERS, "window", f'by = ["key"], {_WINDOWS}, {_SUMS}'),
            _bolt(_KEYED_NUMBERS, "top", f'of = ["key"], n = 10, {_WINDOWS}'),
            _bolt(
                _KEYED_NUMBERS + _SECOND_INPUT,
                "join",
                'by = ["n"], length = "10s", time = "n"',
                '"source", "other"',
                share=0.1,
            ),
            *(
                _bolt(_KEYED_NUMBERS, f"write-{format}", f'path = "out", format = "{format}"')
                for format in ("jsonl", "tsv", "csv")
            ),
        ],
        table=records.names,
    ),
    _text_job(
        "log",
        "an access log",
        records.access_log,
        _bolt(_LINES, "split"),
        _parser("access_log"),
        _parser("regex", r"""pattern = '^(?<client>\S+) .*?" (?<status>\d+) '"""),
    ),
    _text_job(
        "json",
        "JSON Lines",
        records.ad_events,
        _parser("json", 'fields = { ad_id = "text", event_type = "text", event_time = "int" }'),
    ),
    _text_job(
        "csv",
        "CSV",
        records.orders,
        _parser(
            "csv",
            'fields = { id = "int", customer = "text", item = "text", amount = "float", '
            'at = "timestamp" }',
        ),
    ),
    _text_job(
        "logfmt",
        "logfmt",
        records.logfmt_orders,
        _parser("logfmt", 'fields = { id = "int", item = "text", at = "timestamp" }'),
    ),
]
