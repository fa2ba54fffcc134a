"""Finds and calls the outside programs that build things and make inputs."""

import shutil
import subprocess
from pathlib import Path

from .errors import UnavailableError


def find(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise UnavailableError(f"`{program}` is not installed")
    return path


def output_of(program: str, *arguments: str | Path) -> str:
    command = [find(program), *arguments]
    done = subprocess.run(
        command, check=False, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if done.returncode != 0:
        raise UnavailableError(f"`{program}` failed:\n{tail(done.stderr.strip() or done.stdout)}")
    return done.stdout


def tail(log: str) -> str:
    return "\n".join(log.splitlines()[-12:])
