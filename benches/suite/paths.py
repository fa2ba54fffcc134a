"""Where the suite reads and writes."""

from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
REPOSITORY = BENCHES.parent
TOPOLOGIES = BENCHES / "topologies"
PEERS = BENCHES / "peers"
WORK = REPOSITORY / "target" / "bench"
