"""Under load nothing is dropped; when the output stalls, what is dropped is counted and misleads nobody."""

import fcntl
import os
import select

from harness import SANITIZER, main, program
from steps_harness import STEPS, StepsCase


class Stress(StepsCase):
    def test_64_threads_record_50_million_events_with_none_dropped(self):
        steps = 20000 if SANITIZER else 390625
        self.record(STEPS, "lanes=64", f"steps={steps}")
        self.assertEqual(self.counts(value="observed"), {f"lane {lane}": steps for lane in range(64)})
        self.assertEqual(self.health(), {})

    def drain(self, pipe, quiet_seconds):
        """Moves the pipe's bytes to the trace, until it ends or none has come for so long."""
        with self.trace.open("ab") as trace:
            while select.select([pipe], [], [], quiet_seconds)[0] and trace.write(os.read(pipe, 1 << 16)):
                pass

    def test_stalled_output_drops_counted_events_and_mispairs_no_span(self):
        os.mkfifo(self.folder / "pipe")
        pipe = os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        fcntl.fcntl(pipe, getattr(fcntl, "F_SETPIPE_SZ", 1031), 4096)

        # The first pop and the second push are dropped. Counting alone would pair the two that remain.
        stalled = ["noisy=1", "lanes=4", "push=before", "steps=100000", "pop", "push=during", "pause"]
        child = self.begin(*stalled, "pop", "steps=1000", PROF_OUTPUT="pipe")
        self.await_pause(child)
        self.drain(pipe, 1)
        self.resume(child)
        self.drain(pipe, None)
        self.finish(child)

        _, dropped = self.assert_accounted_for(808004)
        self.assertGreater(dropped, 500000)
        self.assertEqual(self.column("spans", "end_ns", "--name", "before|during"), [None])
        for lane in range(4):
            spans = self.rows("spans", "--name", f"lane {lane}")
            later = [span for span in spans if span["payload"] >= 100000]
            self.assertEqual([span["payload"] for span in later], list(range(100000, 101000)))
            self.assertEqual({span["parent"] for span in later}, {None})
            resumed_ns = later[0]["start_ns"]
            self.assertEqual(sum((span["end_ns"] or 0) >= resumed_ns for span in spans), 1000)

    def test_start_stop_and_flush_while_other_threads_record(self):
        rounds = 20 if SANITIZER == "thread" else 100
        self.call(program("linked_restarts"), rounds)
        counts = self.counts(value="observed")
        self.assertEqual(counts["while started"], 2 * rounds)
        self.assertNotIn("while stopped", counts)
        self.assertLessEqual(set(self.health()), {"orphan_pops", "unclosed_spans"})
        self.assertEqual((self.files(), self.endings()), (["trace.bin"], ["clean"]))

        spans = {span["id"]: span for span in self.rows("spans", "--name", "outer|inner")}
        self.assertGreater(len(spans), 100)
        for span in spans.values():
            if span["parent"] is not None:
                parent = spans[span["parent"]]
                self.assertEqual((span["name"], parent["name"]), ("inner", "outer"))
                self.assertEqual(span["payload"], parent["payload"])


if __name__ == "__main__":
    main()
