"""The pystorm bolt that both Gale and Storm run."""

from pystorm import Bolt, Tuple  # type: ignore[import-untyped]


class Split(Bolt):  # type: ignore[misc]
    def process(self, tup: Tuple) -> None:
        for word in tup.values[0].split():
            self.emit([word])


Split().run()
