"""Endless, seeded streams of structured records."""

import string
import time
from collections.abc import Iterator
from functools import cache
from itertools import count, cycle
from random import Random
from uuid import UUID

_START_SECONDS = 1_700_000_000

_AGENTS = [
    (
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
        "Chrome/119.0.0.0 Safari/537.36"
    ),
    (
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) AppleWebKit/605.1.15 "
        "(KHTML, like Gecko) Version/17.1 Mobile/15E148 Safari/604.1"
    ),
    "Mozilla/5.0 (X11; Linux x86_64; rv:120.0) Gecko/20100101 Firefox/120.0",
    (
        "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) "
        "Version/17.1 Safari/605.1.15"
    ),
    "curl/8.4.0",
]
_STATUSES = [200] * 88 + [304] * 5 + [404] * 3 + [301, 206, 403, 500]


def access_log() -> Iterator[str]:
    """A combined-format log of 100 requests a second, up to two seconds out of order."""
    random = Random(5)
    pick = random.choice
    clients = [_address(random) for _ in range(50_000)]
    paths = [_url_path(random) for _ in range(5_000)]
    referers = ["-"] * 2_000 + [f"https://example.org{path}" for path in paths]
    methods = ["GET"] * 18 + ["POST", "HEAD"]
    for second in count(_START_SECONDS):
        times = [
            time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(second - delay))
            for delay in (0, 0, 0, 1, 2)
        ]
        for status in random.choices(_STATUSES, k=100):
            size = "-" if status == 304 else random.getrandbits(17)
            yield (
                f'{pick(clients)} - - [{pick(times)}] "{pick(methods)} {pick(paths)} HTTP/1.1" '
                f'{status} {size} "{pick(referers)}" "{pick(_AGENTS)}"'
            )


def ad_events() -> Iterator[str]:
    """The Yahoo streaming benchmark's JSON events, one for each millisecond."""
    random = Random(6)
    pick = random.choice
    ads = list(_campaign_by_ad())
    users, pages = _uuids(random, 10_000), _uuids(random, 10_000)
    addresses = [_address(random) for _ in users]
    ad_types = ["banner", "modal", "sponsored-search", "mail", "mobile"]
    event_types = ["view", "click", "purchase"]
    for millis in count(_START_SECONDS * 1000):
        yield (
            f'{{"user_id":"{pick(users)}","page_id":"{pick(pages)}","ad_id":"{pick(ads)}",'
            f'"ad_type":"{pick(ad_types)}","event_type":"{pick(event_types)}",'
            f'"event_time":{millis},"ip_address":"{pick(addresses)}"}}'
        )


def campaigns() -> Iterator[str]:
    """The lookup table for `ad_events`, as CSV. Unlike the streams, it ends."""
    yield "ad_id,campaign_id"
    yield from map(",".join, _campaign_by_ad().items())


def wide_rows() -> Iterator[str]:
    """CSV rows of 32 columns, text and integers by turns."""
    random = Random(7)
    pairs = [f"{_word(random)},{random.randrange(1_000_000)}" for _ in range(10_000)]
    while True:
        yield ",".join(random.choices(pairs, k=16))


def orders() -> Iterator[str]:
    """CSV rows of about 60 bytes: an id, two words, an amount and a time."""
    random = Random(9)
    words = [_word(random) for _ in range(10_000)]
    for number in count():
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(_START_SECONDS + number))
        customer, item = random.choices(words, k=2)
        yield f"{number},{customer},{item},{random.randrange(100_000) / 100},{at}"


def logfmt_orders() -> Iterator[str]:
    """`orders`, as pairs of name and value."""
    names = ("id", "customer", "item", "amount", "at")
    for order in orders():
        yield " ".join(map("=".join, zip(names, order.split(","), strict=True)))


def names() -> Iterator[str]:
    """A lookup table for the keys below 1,000, as CSV."""
    random = Random(10)
    yield "key,name"
    yield from (f"{key},{_word(random)}" for key in range(1_000))


def fat_lines() -> Iterator[str]:
    """Lines of 10 KB."""
    random = Random(8)
    return cycle([random.randbytes(5_000).hex() for _ in range(1_000)])


@cache
def _campaign_by_ad() -> dict[str, str]:
    random = Random(9)
    return {ad: campaign for campaign in _uuids(random, 100) for ad in _uuids(random, 10)}


def _uuids(random: Random, size: int) -> list[str]:
    return [str(UUID(int=random.getrandbits(128), version=4)) for _ in range(size)]


def _address(random: Random) -> str:
    return f"10.{random.randrange(256)}.{random.randrange(256)}.{random.randrange(256)}"


def _url_path(random: Random) -> str:
    folders = "/".join(_word(random) for _ in range(random.randint(1, 5)))
    return f"/{folders}{random.choice(['/', '.html', '.png', '.css', '.js', '?page=2'])}"


def _word(random: Random) -> str:
    return "".join(random.choices(string.ascii_lowercase, k=random.randint(3, 12)))
