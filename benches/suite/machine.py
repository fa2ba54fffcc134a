"""Describes the machine, so that figures can be read in their context."""

import os
import platform
import re
from pathlib import Path

from . import tools
from .errors import UnavailableError


def describe() -> dict[str, str]:
    processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "Processor": processor[1] if processor else platform.machine(),
        "Cores": str(len(os.sched_getaffinity(0))),
        "Memory": f"{memory / 2**30:.0f} GiB",
        "Kernel": f"{platform.system()} {platform.release()}",
        "Rust": _version("rustc", "--version"),
        "Java": _version("java", "--version"),
        "mawk": _version("mawk", "-W", "version"),
        "jq": _version("jq", "--version"),
    }


def _version(program: str, *arguments: str) -> str:
    try:
        return tools.output_of(program, *arguments).partition("\n")[0]
    except UnavailableError:
        return "not found"
