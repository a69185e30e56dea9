"""However a program ends, every event that it had finished is in its trace, once."""

import csv
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

from harness import LIBRARY, RUN, SANITIZER, TIMEOUT, Case, main, program

STEPS = program("steps")
LEDGER_BYTES, LANE_BYTES = 4096, 64


class StepsCase(Case):
    """For the tests that run programs/steps.c, and others that may leave a spool."""

    def environment(self, **variables):
        """Spools stay in the test's folder on any file system. A variable that is None is left out."""
        variables = {"PROF_SPOOL_DIR": self.folder} | variables
        return super().environment(**{name: value for name, value in variables.items() if value is not None})

    def begin(self, *words, **variables):
        return self.start(STEPS, *words, NVTX_INJECTION64_PATH=LIBRARY, **variables)

    def await_pause(self, child):
        self.assertEqual(child.stdout.readline(), "paused\n")

    def resume(self, child):
        child.stdin.write("\n")
        child.stdin.flush()

    def finish(self, child):
        """Lets a program run to a clean end, and returns its stderr."""
        stderr = child.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(child.returncode, 0, stderr)
        return stderr

    def await_true(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.0005)

    def preloading(self, *libraries):
        """A value for LD_PRELOAD. A sanitizer's runtime must come first."""
        linked = subprocess.check_output(["ldd", LIBRARY], encoding="utf-8").split() if SANITIZER else []
        runtimes = [word for word in linked if "/libasan" in word or "/libtsan" in word]
        return " ".join(map(str, [*runtimes, *libraries]))

    def empty_folder(self):
        for path in self.folder.iterdir():
            path.unlink()

    def spools(self):
        return sorted(self.folder.glob("*.spool"))

    def endings(self, trace="trace.bin"):
        return self.column("processes", "ended", trace=trace)

    def new_ledger(self):
        (self.folder / "ledger").write_bytes(bytes(LEDGER_BYTES))
        return "ledger=ledger"

    def finished(self, lanes):
        """How many pushes and pops each lane has finished, by the program's own count."""
        ledger = (self.folder / "ledger").read_bytes()
        return [struct.unpack_from("Q", ledger, lane * LANE_BYTES)[0] for lane in range(lanes)]

    def read_steps(self, lanes, trace="trace.bin"):
        """For each lane the numbers of its steps in order, and of those with no end; then the warnings."""
        result = self.dump("spans", "--format", "csv", "--name", "^lane", trace=trace)
        rows = csv.reader(result.stdout.splitlines())
        name, end, payload = map(next(rows).index, ["name", "end_ns", "payload"])
        found = {f"lane {lane}": ([], []) for lane in range(lanes)}
        for row in rows:
            steps, unclosed = found[row[name]]
            steps.append(int(row[payload]))
            if not row[end]:
                unclosed.append(int(row[payload]))
        return [(sorted(steps), unclosed) for steps, unclosed in found.values()], result.stderr

    def read_lanes(self, lanes, trace="trace.bin"):
        """Each lane's count of pushes and pops, and the warnings. Its steps must be 0, 1, 2 and so on."""
        found, warnings = self.read_steps(lanes, trace)
        for steps, unclosed in found:
            self.assertTrue(steps == list(range(len(steps))), "a step is missing or doubled")
            self.assertIn(unclosed, [[], steps[-1:]])
        return [2 * len(steps) - len(unclosed) for steps, unclosed in found], warnings

    def assert_accounted_for(self, emitted, trace="trace.bin"):
        """Recorded plus dropped pushes and pops must be all of them. Returns both counts."""
        recorded = sum(row["count"] + row["observed"] for row in self.rows("ranges", trace=trace))
        health = self.health(trace)
        recorded, dropped = recorded + health.get("orphan_pops", 0), health.get("dropped_events", 0)
        self.assertEqual(recorded + dropped, emitted, health)
        return recorded, dropped


# Each ring is emptied a few times, and the last steps are in the spool alone.
WORK = ["lanes=3", "ballast=1000", "steps=2000", "push=last"]


class Crashes(StepsCase):
    def crash(self, ending="sigkill", status=-signal.SIGKILL, **variables):
        self.record(STEPS, *WORK, ending, status=status, **variables)

    def assert_whole(self, trace="trace.bin"):
        self.assertEqual(self.read_lanes(3, trace)[0], [4000, 4000, 4000])
        self.assertEqual(self.counts(trace=trace)["last"], 1)
        self.assertEqual(self.health(trace), {"abrupt_end": 1, "unclosed_spans": 1})

    def test_sigkill_loses_nothing(self):
        self.crash()
        self.assert_whole()
        self.assertEqual(self.endings(), ["abrupt"])

    def test_sigsegv_loses_nothing(self):
        self.crash("sigsegv", -signal.SIGSEGV)
        self.assert_whole()

    def test_abort_loses_nothing(self):
        self.crash("abort", -signal.SIGABRT)
        self.assert_whole()

    def test_exit_without_handlers_loses_nothing(self):
        self.crash("_exit", 3)
        self.assert_whole()

    def test_exec_loses_nothing(self):
        self.crash("exec", 0)
        self.assert_whole()

    def memory_cgroup(self, limit):
        """A group inside our own, so that the limits on that one still hold."""
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controllers not in ("memory", ""):
                continue
            parent = Path("/sys/fs/cgroup", controllers, own.lstrip("/"))
            if not (parent / "cgroup.procs").exists():
                continue
            group = parent / self.folder.name
            try:
                group.mkdir()
                self.addCleanup(group.rmdir)
                (group / ("memory.limit_in_bytes" if controllers else "memory.max")).write_text(str(limit))
                swap, none = ("memory.swappiness" if controllers else "memory.swap.max"), "0"
                if (group / swap).exists():
                    (group / swap).write_text(none)
                return group
            except OSError:
                continue
        self.skipTest("no memory cgroup can be made here")

    def test_oom_killer_loses_nothing(self):
        group = self.memory_cgroup(96 << 20)
        enter = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
        self.record("sh", "-c", enter, group, STEPS, *WORK, "hog", status=-signal.SIGKILL)
        events = next(path for name in ("oom_control", "events") for path in group.glob(f"memory.{name}"))
        self.assertRegex(events.read_text(), r"oom_kill [1-9]")
        self.assert_whole()

    def test_reading_changes_neither_trace_nor_spool(self):
        def snapshot():
            return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in self.folder.iterdir()}

        self.crash()
        before = snapshot()
        self.assertEqual(len(before), 2)
        self.assertEqual(self.dump("spans").stdout, self.dump("spans").stdout)
        self.dump()
        self.dump("status")
        self.assertTrue(snapshot() == before)

    def test_prof_run_folds_the_spool(self):
        self.call(RUN, STEPS, *WORK, "sigkill", status=-signal.SIGKILL)
        self.assertEqual(self.files(), ["trace.bin"])
        self.assert_whole()

    def test_next_run_folds_the_spool_into_the_backup(self):
        self.crash()
        self.record(STEPS, "steps=5")
        self.assertEqual(self.files(), ["trace.bin", "trace.bin.~1~"])
        self.assert_whole("trace.bin.~1~")
        self.assertEqual(self.counts(), {"lane 0": 5})

    def test_clean_exit_folds_a_dead_siblings_spool(self):
        sibling = self.begin("push=sibling", "pop", "pause")
        self.await_pause(sibling)
        self.crash()
        self.finish(sibling)
        self.assertEqual(self.files(), ["trace.bin"])
        self.assert_whole()
        self.assertEqual(self.endings(), ["clean", "abrupt"])

    def test_clean_exit_leaves_a_live_siblings_spool(self):
        sibling = self.begin("steps=5", "pause")
        self.await_pause(sibling)
        self.record(STEPS, "push=other", "pop")
        self.assertEqual(len(self.spools()), 1)
        self.assertEqual(self.endings(), ["running", "clean"])

    def test_trace_and_spool_copied_together_still_read(self):
        self.crash()
        originals = [self.trace, *self.spools()]
        (self.folder / "copy").mkdir()
        for path in originals:
            shutil.copy(path, self.folder / "copy")
            path.unlink()
        self.assert_whole("copy/trace.bin")
        self.assert_whole("copy")

    def test_trace_without_its_spool_says_so(self):
        self.crash()
        self.spools()[0].unlink()
        self.assertEqual(self.health()["lost_spool"], 1)

    def test_spool_folded_twice_doubles_nothing(self):
        self.crash()
        [spool] = self.spools()
        os.link(spool, self.folder / "twin.spool")
        self.record(STEPS, "steps=1")
        self.assertEqual(self.spools(), [])
        self.assert_whole("trace.bin.~1~")

    def test_write_that_the_kill_cut_short_is_no_damage(self):
        # Inside a header, and inside a body. The first chunk stands in for one that is written again later.
        for length in (3, 100, 220):
            with self.subTest(length=length):
                self.crash()
                with self.trace.open("ab") as trace:
                    trace.write(self.trace.read_bytes()[:length])
                self.assert_whole()
                self.record(STEPS, "steps=1")
                self.assert_whole("trace.bin.~1~")
            self.empty_folder()

    def test_kill_at_a_random_moment_never_misses_or_doubles_an_event(self):
        chance = random.Random(20240229)
        for kill in range(40 if SANITIZER == "thread" else 200):
            lanes, delay = chance.randint(2, 4), chance.uniform(0, 0.008)
            words = [f"lanes={lanes}", f"ballast={chance.choice([700, 3000, 20000])}", "steps=5000"]
            with self.subTest(kill=kill, words=words, delay=delay):
                child = self.begin(self.new_ledger(), *words, "pause")
                self.await_true(lambda lanes=lanes: any(self.finished(lanes)))
                time.sleep(delay)
                child.kill()
                child.communicate()

                recorded, warnings = self.read_lanes(lanes)
                self.assertRegex(warnings, r"\A[^\n]* abrupt_end: [^\n]*\n\Z")
                # One more event may have been done, but not yet counted.
                for found, finished in zip(recorded, self.finished(lanes)):
                    self.assertIn(found - finished, [0, 1])

                self.record(STEPS, "steps=1")
                self.assertEqual(self.spools(), [])
                self.assertEqual(self.read_lanes(lanes, "trace.bin.~1~"), (recorded, warnings))
            self.empty_folder()


if __name__ == "__main__":
    main()
