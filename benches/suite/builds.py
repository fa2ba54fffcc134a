"""Builds Gale and the peers, each at most once."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from . import tools
from .errors import UnavailableError
from .paths import PEERS, REPOSITORY, WORK


class Builds:
    def __init__(self, host: Path | None) -> None:
        self._given_host = host
        self._outcomes: dict[str, Path | UnavailableError] = {}

    def host(self) -> Path:
        return self._given_host or self._once("host", _host)

    def plugin_directory(self, name: str) -> Path:
        """Built ahead, so that no run spends its time asking cargo whether the plugin is fresh."""
        if self._given_host and self._given_host.with_name(f"lib{name}.so").exists():
            return self._given_host.parent
        directory = REPOSITORY / "plugins" / name
        if not directory.exists():
            directory = REPOSITORY / "benches" / "plugins" / name
        if (directory / "Makefile").exists():
            return self._once(name, lambda: _make(directory))
        return self._once(name, lambda: _gale_artifact(directory, "cdylib")).parent

    def rust_peer(self, name: str) -> Path:
        return self._once("the Rust peers", _rust_peers) / name

    def class_path(self, module: str) -> str:
        target = self._once(module, lambda: _maven_module(module))
        return f"{target / 'classes'}{os.pathsep}{(target / 'classpath').read_text()}"

    def python_with_pystorm(self) -> Path:
        return self._once("pystorm", _pystorm)

    def _once(self, name: str, build: Callable[[], Path]) -> Path:
        if name not in self._outcomes:
            print(f"building {name}", file=sys.stderr)
            try:
                self._outcomes[name] = build()
            except UnavailableError as error:
                self._outcomes[name] = error
        outcome = self._outcomes[name]
        if isinstance(outcome, UnavailableError):
            raise outcome
        return outcome


def _host() -> Path:
    return _gale_artifact(REPOSITORY / "host", "bin").with_name("host")


def _gale_artifact(crate: Path, kind: str) -> Path:
    manifest = crate / "Cargo.toml"
    messages = _cargo_build(manifest, "--message-format=json-render-diagnostics")
    for message in map(json.loads, messages.splitlines()):
        if message.get("manifest_path") == str(manifest) and kind in message["target"]["kind"]:
            files = (Path(name) for name in message["filenames"])
            return next(file for file in files if file.suffix != ".rlib")
    raise UnavailableError(f"{crate} builds no {kind}")


def _make(directory: Path) -> Path:
    tools.output_of("make", "--directory", directory)
    return directory


def _pystorm() -> Path:
    environment = WORK / "pystorm"
    tools.output_of(sys.executable, "-m", "venv", environment)
    tools.output_of(str(environment / "bin" / "pip"), "install", "pystorm==3.1.4")
    return environment / "bin" / "python"


def _rust_peers() -> Path:
    target = WORK / "rust"
    native = 'build.rustflags=["-Ctarget-cpu=native"]'
    _cargo_build(PEERS / "rust" / "Cargo.toml", f"--target-dir={target}", "--config", native)
    return target / "release"


def _cargo_build(manifest: Path, *options: str) -> str:
    return tools.output_of("cargo", "build", "--release", f"--manifest-path={manifest}", *options)


def _maven_module(module: str) -> Path:
    project = PEERS / "jvm"
    selection = ["--file", str(project), "--projects", module, "--also-make"]
    tools.output_of("mvn", "--batch-mode", "--quiet", *selection, "compile")
    return project / module / "target"
