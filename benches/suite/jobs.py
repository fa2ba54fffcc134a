"""Every job, who runs it, and the targets that Gale is held to."""

from collections.abc import Sequence

from . import answers, records, servers, stock, texts
from .inputs import Lines
from .model import Contender, Job, Target
from .programs import (
    Crossbeam,
    Flink,
    Gale,
    GaleKilledAndResumed,
    GaleWithPystorm,
    Jq,
    Mawk,
    Program,
    Storm,
    StormWithPystorm,
    Timely,
)

UNTRACKED = {"GUARANTEE": "at-most-once"}
TRACKED = {"GUARANTEE": "at-least-once"}
EXACTLY_ONCE = {"GUARANTEE": "exactly-once"}

BEATS_STORM = [Target("gale", ["storm"], 10), Target("gale", ["storm"], 0.1, "peak_mb")]
BEATS_STORM_UNTRACKED = Target("gale-untracked", ["storm-untracked"], 10)


def _into_null_bolt(name: str, summary: str, count: int) -> Job:
    return Job(
        name,
        summary,
        count,
        answers.TUPLE_COUNT,
        [
            Contender("gale", Gale(name), TRACKED, silent=True),
            Contender("gale-untracked", Gale(name), UNTRACKED, silent=True),
            Contender("storm", Storm(name), TRACKED, share=0.015),
            Contender("storm-untracked", Storm(name), UNTRACKED, share=0.06),
        ],
        [*BEATS_STORM, BEATS_STORM_UNTRACKED],
    )


def _word_count(
    name: str,
    summary: str,
    lines: Lines,
    count: int,
    *,
    times_timely: float = 2,
    contenders: Sequence[Contender] = (),
    targets: Sequence[Target] = (),
) -> Job:
    return Job(
        name,
        summary,
        count,
        answers.WORD_COUNTS,
        [
            Contender("gale", Gale("wordcount"), TRACKED),
            Contender("timely", Timely()),
            Contender("flink", Flink("wordcount"), share=0.15),
            Contender("storm", Storm("wordcount"), TRACKED, share=0.02),
            *contenders,
        ],
        [
            Target("gale", ["timely"], times_timely),
            Target("gale", ["flink"], 10),
            *BEATS_STORM,
            *targets,
        ],
        lines,
    )


def _layout(name: str, *, read: int, split: int, count: int, write: int) -> Contender:
    threads = {"READERS": read, "SPLITTERS": split, "COUNTERS": count, "WRITERS": write}
    variables = {role: str(number) for role, number in threads.items()}
    return Contender(name, Gale("wordcount"), TRACKED | variables)


def _latency(rate: int, targets: Sequence[Target] = ()) -> Job:
    load = {"RATE": str(rate)}
    return Job(
        f"latency-{rate}",
        f"Two hops at {rate:,} tuples a second",
        count=rate,
        answer=answers.TUPLE_COUNT,
        contenders=[
            Contender("gale", Gale("latency", plugin="latency"), TRACKED | load),
            Contender("crossbeam", Crossbeam(), load),
            Contender("storm", Storm("latency"), UNTRACKED | load),
        ],
        targets=targets,
    )


def _connector(
    name: str, count: int, server: servers.Server, tool: Program, *others: Contender
) -> Job:
    plugin, _, verb = name.partition("-")
    gales = [Contender("gale", Gale(name, plugin=plugin)), *others]
    return Job(
        name,
        f"{plugin}.{verb} beside {tool.system}",
        count,
        answers.LINES if verb == "read" else answers.NOTHING,
        [*gales, Contender(tool.system, tool)],
        [Target(gale.name, [tool.system], 0.8) for gale in gales],
        records.orders,
        server=server,
    )


_BIBLE_60_TIMES = 60 * texts.BIBLE_LINES

_SMALL_LAYOUTS = [
    _layout("gale-1-1-1-1", read=1, split=1, count=1, write=1),
    _layout("gale-1-2-2-1", read=1, split=2, count=2, write=1),
    _layout("gale-2-2-2-1", read=2, split=2, count=2, write=1),
]

JOBS = [
    _into_null_bolt("null", "Spout, null bolt", 50_000_000),
    _into_null_bolt("identity", "Spout, identity bolt, null bolt", 40_000_000),
    _word_count(
        "wordcount",
        "Word count of the King James Bible, 60 times over",
        texts.bible,
        _BIBLE_60_TIMES,
        times_timely=2.5,
        contenders=[
            Contender("gale-exactly-once", Gale("wordcount"), EXACTLY_ONCE),
            Contender("gale-counter-each", Gale("wordcount-pending"), TRACKED),
            Contender("gale-plugin", Gale("wordcount-plugin", plugin="wordcount"), TRACKED),
            Contender("gale-untracked", Gale("wordcount"), UNTRACKED),
            Contender("gale-isolated", Gale("wordcount"), TRACKED | {"ISOLATE": "true"}),
            Contender("storm-untracked", Storm("wordcount"), UNTRACKED, share=0.06),
        ],
        targets=[
            Target("gale-exactly-once", ["timely"], 2),
            Target("gale-counter-each", ["timely"], 2.5),
            Target("gale-plugin", ["timely"], 1.3),
            Target("gale-isolated", ["gale"], 0.5),
            BEATS_STORM_UNTRACKED,
        ],
    ),
    _word_count("million-keys", "Word count, a million keys", texts.million_keys, 1_500_000),
    _word_count("hot-key", "Word count, one hot key", texts.hot_key, 2_000_000),
    _word_count("long-keys", "Word count, long keys", texts.long_keys, 1_500_000),
    _word_count("non-ascii", "Word count, non-ASCII text", texts.non_ascii, 2_000_000),
    _word_count("short-lines", "Word count, one word to a line", texts.short_lines, 20_000_000),
    Job(
        "running-counts",
        "Running word counts into a global summer",
        _BIBLE_60_TIMES // 2,
        answers.WORD_COUNTS,
        [
            Contender("gale", Gale("running-counts"), TRACKED),
            Contender("storm", Storm("running-counts"), TRACKED, share=0.02),
        ],
        BEATS_STORM,
        texts.bible,
    ),
    Job(
        "ad-campaigns",
        "Parse JSON, filter, look up, count in windows",
        2_000_000,
        answers.CAMPAIGN_VIEWS,
        [
            Contender("gale", Gale("ad-campaigns"), TRACKED),
            Contender("flink", Flink("ad-campaigns")),
            Contender("storm", Storm("ad-campaigns"), TRACKED, share=0.25),
        ],
        [Target("gale", ["flink"], 4), *BEATS_STORM],
        records.ad_events,
        table=records.campaigns,
    ),
    Job(
        "wide-tuples",
        "Parse 32 columns, identity bolt, count",
        1_500_000,
        answers.FIRST_COLUMN_COUNTS,
        [
            Contender("gale", Gale("wide-tuples"), TRACKED),
            Contender("storm", Storm("wide-tuples"), TRACKED, share=0.2),
        ],
        BEATS_STORM,
        records.wide_rows,
    ),
    Job(
        "fat-tuples",
        "Lines of 10 KB, identity bolt, null bolt",
        100_000,
        answers.TUPLE_COUNT,
        [
            Contender("gale", Gale("fat-tuples"), TRACKED, silent=True),
            Contender("storm", Storm("fat-tuples"), TRACKED),
        ],
        BEATS_STORM,
        records.fat_lines,
    ),
    Job(
        "access-log",
        "Requests by status and minute in 1 GB of access log",
        4_400_000,
        answers.STATUSES_BY_MINUTE,
        [
            Contender("gale", Gale("access-log")),
            Contender("gale-all-fields", Gale("access-log-all")),
            Contender("mawk", Mawk("statuses-by-minute.awk")),
        ],
        [Target("gale", ["mawk"], 3), Target("gale-all-fields", ["mawk"], 3)],
        records.access_log,
    ),
    Job(
        "json-filter",
        "Parse JSON, filter, write JSON",
        2_000_000,
        answers.PURCHASES,
        [Contender("gale", Gale("json-filter")), Contender("jq", Jq("purchases.jq"), share=0.25)],
        [Target("gale", ["jq"], 10)],
        records.ad_events,
    ),
    Job(
        "threads",
        "Word count on 31 threads, and on fewer (readers, splitters, counters, writers)",
        _BIBLE_60_TIMES,
        answers.WORD_COUNTS,
        [_layout("gale-5-8-12-6", read=5, split=8, count=12, write=6), *_SMALL_LAYOUTS],
        [Target("gale-5-8-12-6", [layout.name for layout in _SMALL_LAYOUTS], 1 / 1.2)],
        texts.bible,
    ),
    Job(
        "c-bolt",
        "Word count, with the same splitter in C and in Rust",
        _BIBLE_60_TIMES,
        answers.WORD_COUNTS,
        [
            Contender("gale-c", Gale("wordcount-starter", plugin="starter-c"), TRACKED),
            Contender("gale-rust", Gale("wordcount-starter", plugin="starter"), TRACKED),
        ],
        [Target("gale-c", ["gale-rust"], 1 / 1.2)],
        texts.bible,
    ),
    Job(
        "pystorm",
        "Word count, with the same pystorm bolt splitting the lines",
        texts.BIBLE_LINES,
        answers.WORD_COUNTS,
        [
            Contender("gale", GaleWithPystorm("pystorm")),
            Contender("storm", StormWithPystorm("pystorm"), TRACKED),
        ],
        [Target("gale", ["storm"], 1)],
        texts.bible,
    ),
    Job(
        "memory",
        "Peak memory of the word count, and with ten times the input",
        _BIBLE_60_TIMES,
        answers.WORD_COUNTS,
        [
            Contender("gale", Gale("wordcount"), TRACKED),
            Contender("gale-10x", Gale("wordcount"), TRACKED, share=10),
        ],
        # Peaks vary from run to run, so "no more" allows a tenth.
        [Target("gale", [], 100, "peak_mb"), Target("gale-10x", ["gale"], 1.1, "peak_mb")],
        texts.bible,
    ),
    Job(
        "large-state",
        "Checkpoints of 1,000 changes among 10 million keys and among 100,000; recovery from a kill",
        10_000_000,
        answers.TUPLE_COUNT,
        [
            Contender("gale", GaleKilledAndResumed("large-state")),
            Contender("gale-small", GaleKilledAndResumed("large-state"), share=0.01),
        ],
        [Target("gale", ["gale-small"], 2, "checkpoint_ms"), Target("gale", [], 10, "recovery_s")],
    ),
    Job(
        "start-up",
        "From starting the process to its first tuple, through a plugin library",
        1,
        answers.WORDS,
        [Contender("gale", Gale("start-up", plugin="wordcount"))],
        [Target("gale", [], 50, "first_output_ms")],
        texts.hot_key,
        time_first_output=True,
    ),
    *stock.JOBS,
    _connector("kafka-write", 4_000_000, servers.NewTopic(), servers.Kcat(produces=True)),
    _connector("kafka-read", 4_000_000, servers.FilledTopic(), servers.Kcat(produces=False)),
    _connector("redis-write", 2_000_000, servers.NewStream(), servers.RedisPipe()),
    _connector(
        "postgres-write",
        4_000_000,
        servers.NewTable(),
        servers.PsqlCopy(),
        Contender("gale-at-least-once", Gale("postgres-write", plugin="postgres"), TRACKED),
    ),
    _latency(
        1_000,
        [Target("gale", ["crossbeam"], 2, "p50_us"), Target("gale", ["crossbeam"], 2, "p99_us")],
    ),
    _latency(10_000),
    _latency(100_000),
    _latency(1_000_000),
]
