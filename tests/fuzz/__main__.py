"""`python -m tests.fuzz`: a long campaign, or one of its mutants written out."""

import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from tests.capped import Capped
from tests.fuzz.campaign import TARGETS, fuzz, kind_of, written
from tests.fuzz.outcomes import OUTCOMES


def main():
    parser = ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--rounds", type=int, default=40, help="a round takes some seconds")
    parser.add_argument("--first", type=int, default=1, help="the first round; CI has round 0")
    parser.add_argument("--seconds", type=int, default=10, help="of processor time for a mutant")
    parser.add_argument("--seed", type=int, help="run only this mutant, and write it to --out")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "mutant"))
    options, kinds = parser.parse_args(), defaultdict(list)
    print(f"{'':12}", *(f"{each:>10}" for each in ("mutants", *OUTCOMES, "faults", "seconds")))
    with tempfile.TemporaryDirectory() as folder, closing(Capped(Path(folder))) as child:
        for target in options.targets or TARGETS:
            size, started = TARGETS[target][1], time.monotonic()
            seeds = range(options.first * size, (options.first + options.rounds) * size)
            seeds = seeds if options.seed is None else [options.seed]
            tally = fuzz(child, target, seeds, options.seconds)
            tried = tally.outcomes.total() + len(tally.faults)
            counts = tried, *(tally.outcomes[each] for each in OUTCOMES), len(tally.faults)
            counts += (round(time.monotonic() - started),)
            print(f"{target:12}", *(f"{count:>10,}" for count in counts), flush=True)
            for seed, fault in tally.faults.items():
                place, last_line = kind_of(fault)
                kinds[target, place, last_line.partition(":")[0]].append((seed, last_line))
            if options.seed is not None:
                print(*tally.faults.values(), child(written, target, options.seed, options.out))
    for (target, place, _), found in kinds.items():
        print(f"{target} --seed {found[0][0]} ({len(found)} alike): {place}: {found[0][1]}")
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
