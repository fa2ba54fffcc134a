"""The programs that are measured, and the command line that starts each."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from . import large_state, tools
from .builds import Builds
from .paths import PEERS, TOPOLOGIES
from .process import Command


@dataclass(frozen=True)
class Launch:
    builds: Builds
    variables: dict[str, str]
    scratch: Path
    runs: int
    warm_up_seconds: float


class Program(ABC):
    system: ClassVar[str]
    """The name by which `--systems` selects it."""

    warms_up: ClassVar[bool] = False
    """Whether it is launched only once, to warm up and then make all its runs."""

    @abstractmethod
    def command(self, launch: Launch) -> Command:
        """Builds the program if need be."""


@dataclass(frozen=True)
class Gale(Program):
    system = "gale"
    topology: str
    plugin: str | None = None

    def topology_file(self, launch: Launch) -> Path:
        return TOPOLOGIES / f"{self.topology}.toml"

    def command(self, launch: Launch) -> Command:
        command: list[str | Path] = [launch.builds.host(), "run"]
        command += [self.topology_file(launch), "--state-dir", launch.scratch / "state"]
        if self.plugin:
            command += ["--plugin-dir", launch.builds.plugin_directory(self.plugin)]
        for name, value in launch.variables.items():
            command += ["--set", f"{name}={value}"]
        return command


class GaleKilledAndResumed(Gale):
    def command(self, launch: Launch) -> Command:
        keys = launch.scratch / "keys"
        host = super().command(replace(launch, variables={"INPUT": str(keys)}))
        return [sys.executable, "-I", large_state.__file__, launch.variables["COUNT"], keys, *host]


class Timely(Program):
    system = "timely"

    def command(self, launch: Launch) -> Command:
        return [launch.builds.rust_peer("timely-wordcount"), launch.variables["INPUT"]]


class Crossbeam(Program):
    system = "crossbeam"

    def command(self, launch: Launch) -> Command:
        binary = launch.builds.rust_peer("crossbeam-latency")
        return [binary, launch.variables["COUNT"], launch.variables["RATE"]]


@dataclass(frozen=True)
class _Jvm(Program):
    warms_up = True
    job: str

    def command(self, launch: Launch) -> Command:
        variables = launch.variables | {
            "JOB": self.job,
            "RUNS": str(launch.runs),
            "WARM_UP_MS": str(round(launch.warm_up_seconds * 1000)),
        }
        return [
            tools.find("java"),
            "-Xmx1g",
            "-XX:+UseParallelGC",
            f"-Djava.io.tmpdir={launch.scratch}",
            f"-Dlog4j.configurationFile={PEERS / 'jvm' / 'log4j2.properties'}",
            f"--class-path={launch.builds.class_path(self.system)}",
            f"bench.{self.system}.Main",
            *(f"{name}={value}" for name, value in variables.items()),
        ]


class Storm(_Jvm):
    system = "storm"


class Flink(_Jvm):
    system = "flink"


def _with_pystorm(launch: Launch) -> Launch:
    python, script = launch.builds.python_with_pystorm(), PEERS / "scripts" / "split.py"
    return replace(
        launch, variables=launch.variables | {"PYTHON": str(python), "SCRIPT": str(script)}
    )


class GaleWithPystorm(Gale):
    def command(self, launch: Launch) -> Command:
        return super().command(_with_pystorm(launch))


class StormWithPystorm(Storm):
    def command(self, launch: Launch) -> Command:
        return super().command(_with_pystorm(launch))


@dataclass(frozen=True)
class Mawk(Program):
    system = "mawk"
    script: str

    def command(self, launch: Launch) -> Command:
        script = PEERS / "scripts" / self.script
        return [tools.find("mawk"), "-f", script, launch.variables["INPUT"]]


@dataclass(frozen=True)
class Jq(Program):
    system = "jq"
    script: str

    def command(self, launch: Launch) -> Command:
        script = PEERS / "scripts" / self.script
        return [tools.find("jq"), "--compact-output", "-f", script, launch.variables["INPUT"]]
