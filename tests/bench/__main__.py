"""Times fleetgate beside its peers on lab hosts, and prints a Markdown table."""

import argparse
import gc
import os
import platform
import re
import sys
import time
import traceback
from pathlib import Path

from lab import Lab

from . import bulk, commands, wide
from .rig import Rig
from .table import HEADER

ROWS = {row.__name__: row for row in (
    commands.one, commands.far, commands.secret, bulk.output, bulk.copy, bulk.page, wide.startup, wide.requests,
    wide.files, wide.inventory, wide.audit, wide.known_hosts, commands.fleet, commands.sudo, commands.cold, bulk.fold,
    wide.deploy, bulk.flood, commands.thousand)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:12} {row.__doc__}" for name, row in ROWS.items()))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run; all by default")
    parser.add_argument("--quick", action="store_true", help="one round of each, which only shows that it works")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in ROWS:
            parser.error(f"unknown row {name!r}; the rows are {', '.join(ROWS)}")
    return arguments


def describe_machine(rig: Rig) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, {rig.run('ssh', '-V').errors.split()[0]}. "
            f"Load before the run: {os.getloadavg()[0]:.2f}. Figures are medians, with quartiles and count.")


def run_row(rig: Rig, name: str, verdicts: list[bool]) -> bool:
    started = time.monotonic()
    try:
        for line in ROWS[name](rig):
            print(line.markdown(name), flush=True)
            verdicts += [met for met in [line.met()] if met is not None]
    except Exception:
        traceback.print_exc()
        print(f"| {name} | {ROWS[name].__doc__} | | | | | | **failed** |", flush=True)
        return False
    finally:
        gc.collect()
        if not sys.stdout.isatty():
            print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def main() -> int:
    arguments = parse_arguments()
    started = time.monotonic()
    verdicts: list[bool] = []
    gc.disable()  # It runs between rows, so that it never falls into a timed path.
    with Lab() as lab:
        rig = Rig(lab, arguments.quick)
        print(f"{describe_machine(rig)}\n\n{HEADER}", flush=True)
        failed = [name for name in ROWS if name in (arguments.rows or ROWS) and not run_row(rig, name, verdicts)]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met, in {time.monotonic() - started:.0f} s."
          + (f" Failed to run: {', '.join(failed)}." if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
