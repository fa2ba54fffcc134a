"""The connectors' jobs: each beside its server's own tool, on what `scripts/servers` starts."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from uuid import uuid4

from . import tools
from .errors import RunError, UnavailableError
from .inputs import Input
from .process import Command
from .programs import Launch, Program

Place = dict[str, str]
"""The variable that names a topic, stream or table."""


class Server(ABC):
    @abstractmethod
    def place(self, given: Input) -> AbstractContextManager[Place]:
        """Makes a topic, stream or table for one run, and afterwards checks what it holds."""


class NewTopic(Server):
    @contextmanager
    def place(self, given: Input) -> Iterator[Place]:
        _filled_topic(given)  # Warms the broker's JVM up.
        topic = _new_topic()
        yield {"PLACE": topic}
        ends = _kcat("-Q", *(f"-t{topic}:{partition}:-1" for partition in range(6)))
        _check_count(given, sum(int(line.split()[-1]) for line in ends.splitlines()))


class FilledTopic(Server):
    @contextmanager
    def place(self, given: Input) -> Iterator[Place]:
        yield {"PLACE": _filled_topic(given)}


class NewStream(Server):
    @contextmanager
    def place(self, given: Input) -> Iterator[Place]:
        # Otherwise a rewrite of the append-only file would fall on one contender or the other.
        _redis("CONFIG", "SET", "auto-aof-rewrite-percentage", "0")
        _redis("DEL", "bench")
        yield {"PLACE": "bench"}
        _check_count(given, int(_redis("XLEN", "bench")))
        _redis("DEL", "bench")


class NewTable(Server):
    @contextmanager
    def place(self, given: Input) -> Iterator[Place]:
        columns = "id bigint, customer text, item text, amount float8, at timestamptz"
        _sql(f"DROP TABLE IF EXISTS bench; CREATE TABLE bench ({columns}); CHECKPOINT")
        yield {"PLACE": "bench"}
        _check_count(given, int(_sql("SELECT count(*) FROM bench")))
        _sql("DROP TABLE bench")


@dataclass(frozen=True)
class Kcat(Program):
    system = "kcat"
    produces: bool

    def command(self, launch: Launch) -> Command:
        command = [tools.find("kcat"), "-qb", _address("KAFKA_BROKERS")]
        command += ["-t", launch.variables["PLACE"]]
        if self.produces:
            return [*command, "-Xenable.idempotence=true", "-Pl", launch.variables["INPUT"]]
        # With its default queue, kcat stops fetching for a second whenever that fills.
        queue = ["-Xqueued.min.messages=10000000", "-Xqueued.max.messages.kbytes=2000000"]
        # And by default it would wait half a second to learn that the topic has ended.
        return [*command, *queue, "-Xfetch.wait.max.ms=20", "-Ce", "-obeginning"]


class RedisPipe(Program):
    system = "redis-cli"

    def command(self, launch: Launch) -> Command:
        """The commands are encoded before the clock starts."""
        commands = launch.scratch / "commands"
        with Path(launch.variables["INPUT"]).open("rb") as lines, commands.open("wb") as out:
            for line in lines:
                words = [b"XADD", launch.variables["PLACE"].encode(), b"*", b"line", line[:-1]]
                out.write(b"*5\r\n" + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words))
            out.flush()
            os.fsync(out.fileno())
        pipe = shlex.join([tools.find("redis-cli"), "-u", _address("REDIS_URL"), "--pipe"])
        return ["sh", "-c", f"exec {pipe} <commands >&2"]


class PsqlCopy(Program):
    system = "psql"

    def command(self, launch: Launch) -> Command:
        source = launch.variables["INPUT"].replace("'", "''")
        copy = f"\\copy {launch.variables['PLACE']} FROM '{source}' (FORMAT csv)"
        return [tools.find("psql"), "-Xq", _address("POSTGRES_URL"), "-c", copy]


def _address(variable: str) -> str:
    # These jobs drop tables and change settings, so they keep away from anyone's real servers.
    if "GALE_SERVERS_PASSWORD" not in os.environ:
        raise UnavailableError("needs `scripts/servers run benches/run`")
    return os.environ[variable]


def _check_count(given: Input, stored: int) -> None:
    if stored != given.count:
        raise RunError(f"wrong answer: the server has {stored} records for {given.count}")


def _new_topic() -> str:
    topic = f"bench-{uuid4()}"
    for _ in range(100):
        if _kcat("-Lt", topic).count("leader 1,") == 6:
            return topic
    raise RunError("the broker does not create topics")


@cache
def _filled_topic(given: Input) -> str:
    topic = _new_topic()
    _kcat("-t", topic, "-Pl", str(given.file))
    return topic


def _kcat(*arguments: str) -> str:
    return tools.output_of("kcat", "-b", _address("KAFKA_BROKERS"), *arguments)


def _redis(*command: str) -> str:
    return tools.output_of("redis-cli", "-u", _address("REDIS_URL"), *command)


def _sql(statements: str) -> str:
    commands = (f"--command={statement}" for statement in statements.split(";"))
    return tools.output_of("psql", "-XAtq", _address("POSTGRES_URL"), *commands)
