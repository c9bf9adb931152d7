"""Each workload beside the installed peers: time, peak memory and ratio, after checking that the answers agree."""

from __future__ import annotations

import argparse

from . import cca_workloads, sva_workloads
from .measure import Measurement, best_of_several, in_new_process

WORKLOADS = cca_workloads.WORKLOADS | sva_workloads.WORKLOADS


def _measure(name: str, contender: str) -> Measurement | str:
    workload = WORKLOADS[name]
    try:
        data = workload.make()
        return best_of_several(lambda: workload.contenders[contender](data))
    except ImportError as error:
        return str(error).split(". ")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--ours", action="store_true", help="skip the peers")
    arguments = parser.parse_args()
    print("| workload | contender | seconds | peak MB | time / ours | agreement |\n|---|---|---|---|---|---|")
    for name in arguments.names:
        workload, ours = WORKLOADS[name], None
        for contender in workload.contenders:
            if arguments.ours and not contender.startswith("omicsbridge"):
                continue
            result = in_new_process(_measure, name, contender)
            if isinstance(result, str):
                print(f"| {name} | {contender} | skipped: {result} | | | |", flush=True)
                continue
            ours = ours or result
            agreement = "" if result is ours or result.answer is None else workload.compare(ours.answer, result.answer)
            cells = f"{result.seconds:.3g}", f"{result.peak_megabytes:.0f}", f"{result.seconds / ours.seconds:.2f}"
            print(f"| {name} | {contender} | {' | '.join(cells)} | {agreement} |", flush=True)


if __name__ == "__main__":
    main()
