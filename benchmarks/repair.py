"""Repairs the Tomita networks, then hunts for errors with the default search on three seeds.

Usage: python benchmarks/repair.py NETWORKS_FOLDER [SECONDS_A_SEARCH]
"""

import sys
from pathlib import Path

import torch

import nerode

SEEDS = (1000, 1001, 1002)  # None of these is used by a repair with the default seed.


def main() -> None:
    folder, seconds = Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 60.0
    torch.set_num_threads(1)
    for path in sorted(folder.glob("tomita*.safetensors")):
        language = path.stem.partition("_")[0]
        repair = nerode.repair(nerode.load(path, alphabet="0,1"), language)
        before, after = repair.before, repair.after
        print(
            f"{path.stem}: {repair.seconds:.0f} s, round {repair.kept_round}; shortest error "
            f"{before.shortest_error} -> {after.shortest_error}; accuracy {before.accuracy:.4f} -> "
            f"{after.accuracy:.4f}",
            flush=True,
        )
        for seed in SEEDS:
            found = nerode.extract(repair.model, against=language, seconds=seconds, seed=seed)
            print(
                f"  seed {seed}: errors of lengths {[len(one.symbols) for one in found.errors]} in "
                f"{found.prefixes_tested:,} strings of up to {found.longest_tested:,} symbols",
                flush=True,
            )


if __name__ == "__main__":
    main()
