"""The CPU time of `nerode capacity` on each network in a folder, start-up and report included.

Usage: python benchmarks/capacity.py ../shared/data/networks
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    print("| Network | CPU seconds | Counts up to | Counters | Other growing units | Hankel rank |")
    for weights in sorted(Path(sys.argv[1]).glob("*.safetensors")):
        alphabet = json.loads(weights.with_suffix(".json").read_text())["alphabet"]
        command = [sys.executable, "-m", "nerode", "capacity", str(weights), "--json"]
        with tempfile.TemporaryDirectory() as out:
            before = children_seconds()
            command += ["--alphabet", ",".join(alphabet), "--out", out]
            result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        cells = (
            f"`{weights.stem}`",
            f"{children_seconds() - before:.1f}",
            result["counting"]["reach"] if result["counting"] else "",
            len(result["counters"]),
            len(result["growing"]),
            result["ranks"]["counts"][-1],
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
