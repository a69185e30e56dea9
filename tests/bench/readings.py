"""Whether `prof-dump counters` is linear: a million readings against a tenth of that, in the same run."""

import os
import statistics
import subprocess
import tempfile

from harness import BUILD, DUMP, RUN

COUNTERS = 20
ROUNDS = 7


def record(trace, readings):
    """The stand-in only supplies the readings; its time is not measured."""
    standin = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "standin")}
    listing = subprocess.check_output([RUN, "--list-counters"], env=standin, text=True).split()
    names = [word for word in listing if word.startswith("sm__inst_") and word.endswith(".sum")][:COUNTERS]
    program = [BUILD / "standin/bin/scenarios", "launches", str(readings // COUNTERS), "0"]
    subprocess.run([RUN, "-q", "-o", trace, "--counters", ",".join(names), *program], env=standin, check=True)
    assert subprocess.check_output([DUMP, "counters", "--format", "csv", trace]).count(b"\n") == readings + 1


def cpu_seconds(trace):
    child = subprocess.Popen([DUMP, "counters", "--format", "csv", trace], stdout=subprocess.DEVNULL)
    usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


with tempfile.TemporaryDirectory() as folder:
    small, large = f"{folder}/small.bin", f"{folder}/large.bin"
    record(small, 100_000)
    record(large, 1_000_000)
    ratios = sorted(cpu_seconds(large) / cpu_seconds(small) for _ in range(ROUNDS))
print(
    f"counters, 1,000,000 readings against 100,000: {statistics.median(ratios):.1f} x the CPU time "
    f"({ratios[0]:.1f} to {ratios[-1]:.1f} over {ROUNDS} rounds); linear is 10"
)
