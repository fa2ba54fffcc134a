"""A pystorm bolt that emits each word of a line, in lower case. It runs under Storm unchanged."""

import re

from pystorm import Bolt, Tuple  # type: ignore[import-untyped]


class Words(Bolt):  # type: ignore[misc]
    def process(self, tup: Tuple) -> None:
        for word in re.findall(r"\w+", tup.values.line):
            self.emit([word.casefold()])


if __name__ == "__main__":
    Words().run()
