"""Kills, freezes and partitions the processes of real jobs, and compares their results' bytes.

A seed fixes the choice of faults, but not the instants at which they meet the job.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="default: any")
    options = parser.parse_args()

    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
    from harness.namespaces import why_unavailable
    from trial import Trial

    if reason := why_unavailable():
        print(f"chaos is skipped: {reason}\nchaos: 0 passed, 0 failed, 1 skipped")
        return 0
    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="bsp-chaos-"))
    print(f"{options.faults} faults with --seed {options.seed}, in {folder}")
    trial = Trial(folder, options.seed)
    began = time.monotonic()
    try:
        trial.run(options.faults)
    except AssertionError:
        traceback.print_exc()
        print(f"The logs are kept in {folder}; start with faults.log.")
        print(f"chaos: {trial.jobs} passed, 1 failed")
        return 1
    shutil.rmtree(folder)
    for name, count in trial.dealt.most_common():
        print(f"{count:6} {name.replace('_', ' ')}")
    print(f"{trial.dealt.total()} faults in {time.monotonic() - began:.0f} s")
    print(f"chaos: {trial.jobs} passed, 0 failed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
