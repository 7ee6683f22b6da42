"""Tidegate's command line, with a clock that jumps a day every so many seconds from an instant."""

import sys
import time

from tidegate.cli import main

true_time = time.time_ns
start, day = int(sys.argv.pop(1)), int(sys.argv.pop(1))


def hastened() -> int:
    now = true_time()
    return now + (now - start) // (day * 10**9) * 86_400 * 10**9


time.time_ns = hastened
main()
