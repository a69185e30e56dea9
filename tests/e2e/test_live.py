"""A running program's trace can be read at any moment."""

import signal

from harness import LIBRARY, SANITIZER, main
from steps_harness import STEPS, StepsCase

READS = 10 if SANITIZER else 25


class Live(StepsCase):
    def test_idle_program_shows_all_that_it_has_done(self):
        child = self.begin("lanes=2", "steps=10", "push=waiting", "pause", "pop")
        self.await_pause(child)
        self.assertEqual(self.read_lanes(2), ([20, 20], ""))
        self.assertEqual(self.column("spans", "end_ns", "--name", "waiting"), [None])
        self.assertEqual(self.endings(), ["running"])
        self.finish(child)
        self.assertEqual(self.counts(value="observed"), {"lane 0": 10, "lane 1": 10, "waiting": 1})
        self.assertEqual(self.endings(), ["clean"])

    def test_busy_program_gives_a_whole_and_growing_prefix(self):
        # A ring fills in 20 steps, so rings are overwritten and chunks appended all through each read.
        self.begin(self.new_ledger(), "lanes=3", "ballast=50000", "pace=4", "steps=20000", "pause")
        self.await_true(lambda: all(self.finished(3)))
        reads = [[0, 0, 0]]
        for _ in range(READS):
            before = self.finished(3)
            recorded, warnings = self.read_lanes(3)
            after = self.finished(3)
            self.assertEqual(warnings, "")
            for lane in range(3):
                self.assertLessEqual(max(reads[-1][lane], before[lane]), recorded[lane])
                self.assertLessEqual(recorded[lane], after[lane] + 1)
            reads.append(recorded)
        self.assertGreater(reads[-1], reads[1])
        self.assertEqual(self.endings(), ["running"])

    def test_rings_that_change_hands_give_all_that_was_finished_before_the_read(self):
        # Each thread has a prefix of its own, so a later thread may show more of the read's own time.
        self.begin(self.new_ledger(), "lanes=4", "pace=5", *["steps=5"] * 3000, "pause")
        self.await_true(lambda: all(self.finished(4)))
        for _ in range(READS):
            before = [events // 2 for events in self.finished(4)]
            found, warnings = self.read_steps(4)
            self.assertEqual(warnings, "")
            for (steps, unclosed), finished in zip(found, before):
                self.assertTrue(steps[:finished] == list(range(finished)), "a step is missing")
                self.assertEqual(len(set(steps)), len(steps))
                self.assertGreaterEqual(min(unclosed, default=finished), finished)

    def test_suspended_program_is_still_running(self):
        child = self.begin(self.new_ledger(), "lanes=2", "ballast=50000", "pace=4", "steps=500", "pause")
        self.await_true(lambda: all(self.finished(2)))
        child.send_signal(signal.SIGSTOP)
        self.assertEqual(self.read_lanes(2)[1], "")
        self.assertEqual(self.endings(), ["running"])
        child.send_signal(signal.SIGCONT)
        self.finish(child)
        self.assertEqual(self.read_lanes(2), ([1000, 1000], ""))

    def test_processes_that_come_and_go_never_look_dead(self):
        first = self.begin("push=first", "pop", "pause")
        self.await_pause(first)
        loop = 'for i in $(seq 100); do "$0" steps=3 || exit; done'
        others = self.start("sh", "-c", loop, STEPS, NVTX_INJECTION64_PATH=LIBRARY)
        while others.poll() is None:
            result = self.dump("processes")
            self.assertEqual(result.stderr, "")
            self.assertNotIn("abrupt", result.stdout)
        self.finish(others)
        self.assertEqual(self.counts(), {"first": 1, "lane 0": 300})


if __name__ == "__main__":
    main()
