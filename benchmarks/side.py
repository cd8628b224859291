"""One side of a comparison, in a process of its own.

`python -m benchmarks.side MODULE.FUNCTION ARGUMENT...` calls that function, which prepares the work
and returns it. The work runs at once, and again for each line of input. Each time, a line of output
gives its seconds and the process's peak memory so far, in gigabytes.
"""

import importlib
import os
import resource
import sys
import time


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints stays out of the answers.
    module, function = sys.argv[1].split(".")
    work = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*sys.argv[2:])
    while True:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9
        print(seconds, peak, file=answers, flush=True)
        if not sys.stdin.readline():
            return


if __name__ == "__main__":
    main()
