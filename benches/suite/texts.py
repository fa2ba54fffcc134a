"""Endless, seeded texts for the word counts."""

import string
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, cycle
from random import Random

from . import tools
from .errors import UnavailableError

BIBLE_LINES = 34_669


def bible() -> Iterator[str]:
    return cycle(_bible_lines())


def million_keys() -> Iterator[str]:
    """A million words, all equally likely, so that no cache holds the counts."""
    random = Random(1)
    words = [f"{number:x}" for number in random.sample(range(1 << 32), 1_000_000)]
    while True:
        yield " ".join(random.choices(words, k=12))


def hot_key() -> Iterator[str]:
    """Nine words in ten are the same, so one counter gets nearly all the work."""
    random = Random(2)
    words = _vocabulary(random, 10_000, string.ascii_lowercase, range(3, 10))
    words += ["hot"] * (9 * len(words))
    while True:
        yield " ".join(random.choices(words, k=20))


def long_keys() -> Iterator[str]:
    """Words of 40 to 120 bytes, too long for any small-string optimisation."""
    random = Random(3)
    paths = _vocabulary(random, 30_000, string.ascii_lowercase + "/-", range(20, 101))
    return _zipf_lines(random, [f"https://example.org/{path}" for path in paths], 4, " ")


def non_ascii() -> Iterator[str]:
    """Words of two, three and four bytes a character, some parted by Unicode spaces."""
    random = Random(4)
    cyrillic, greek, kana = (0x430, 0x450), (0x3B1, 0x3CA), (0x3041, 0x3097)
    han, emoji = (0x4E00, 0x5600), (0x1F600, 0x1F640)
    scripts = [(cyrillic, 10), (greek, 10), (kana, 6), (han, 4), (emoji, 3)]
    words = [
        word
        for block, longest in scripts
        for word in _vocabulary(
            random, 6_000, [chr(code) for code in range(*block)], range(1, longest + 1)
        )
    ]
    random.shuffle(words)
    return _zipf_lines(random, words, 12, " " * 7 + "\u00a0\u2003\u3000")


def short_lines() -> Iterator[str]:
    """One word to a line, so that the cost of a line outweighs that of its text."""
    return cycle([word for line in _bible_lines() for word in line.split()])


@cache
def _bible_lines() -> list[str]:
    try:
        return tools.output_of("bible", "-l100000", "gen1:1-rev22:21").splitlines()
    except UnavailableError as error:
        raise UnavailableError(f"{error}; it comes with Debian's bible-kjv") from error


def _vocabulary(random: Random, size: int, letters: Sequence[str], lengths: range) -> list[str]:
    return ["".join(random.choices(letters, k=random.choice(lengths))) for _ in range(size)]


def _zipf_lines(random: Random, words: list[str], per_line: int, spaces: str) -> Iterator[str]:
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield random.choice(spaces).join(random.choices(words, cum_weights=weights, k=per_line))
