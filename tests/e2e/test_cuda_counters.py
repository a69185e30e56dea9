"""GPU counters, under kernel replay and application replay."""

import os
import shlex
import unittest

from gpu_harness import PROGRAMS, REPLAY, SCENARIOS, GpuCase, standin_only
from harness import ROOT, RUN, SANITIZER, main

WARPS = "sm__warps_launched.sum"
BYTES = "dram__bytes_read.sum"
# It takes 8 passes on an H100.
THROUGHPUT = "sm__throughput.avg.pct_of_peak_sustained_elapsed"


class Counting(GpuCase):
    def run_counting(self, counters, *command, **variables):
        return self.call(RUN, "--counters", counters, *command, **variables)

    def values(self, *options):
        return [(row["launch"], row["counter"], row["value"]) for row in self.rows("counters", *options)]


class KernelReplay(Counting):
    def test_counter_with_a_known_value_has_it(self):
        self.run_counting("sm__warps_launched, sm__threads_launched", SCENARIOS, "launches", 3)
        expected = [
            (n, name, value)
            for n in (1, 2, 3)
            for name, value in ((WARPS, 1), ("sm__threads_launched.sum", 32))
        ]
        self.assertEqual(self.values(), expected)
        self.assertEqual(self.column("counters", "correlation")[::2], self.column("launches", "correlation"))

    def test_replays_time_is_never_the_kernels(self):
        self.run_counting("speed", "--launches", 2, SCENARIOS, "launches", 3, 1000)
        first, replayed, last = self.column("launches", "duration_ns")
        self.assertIsNone(replayed)
        (kernel,) = self.rows("kernels")
        self.assertEqual((kernel["launches"], kernel["total_ns"]), (3, first + last))
        self.assertEqual(self.losses(), {"replayed_launches": 1})
        self.assertIn("compute, % of peak", self.column("counters", "meaning"))
        (duration,) = [value for _, name, value in self.values() if name == "gpu__time_duration.sum"]
        self.assertAlmostEqual(duration, 1_000_000, delta=100_000)

    def test_range_whose_kernels_were_all_replayed_has_no_gpu_time(self):
        self.run_counting(WARPS, SCENARIOS, "launches", 2)
        for report in "ranges", "tree":
            self.assertEqual([(row["launches"], row["gpu_ns"]) for row in self.rows(report)], [(2, None)])

    def test_memory_set(self):
        self.run_counting("memory", "--kernels", "memory", PROGRAMS / "stalls")
        self.assertEqual(list(self.tally("counters", "counter").values()), [3] * 6)

    def test_it_says_that_counters_are_on_and_sampling_is_not(self):
        result = self.run_counting(WARPS, "--sampling", "launch", SCENARIOS, "launches", 1)
        self.assertIn("counters are on, and sampling is off", result.stderr)
        self.assertIn("no PC samples: counters were on", self.summary())
        self.assertIn("NEXT prof-dump counters", self.summary())

    def test_other_threads_graphs_and_nccl_are_not_mistaken_for_the_launch(self):
        self.run_counting(WARPS, "--launches", "1-100", SCENARIOS, "threads", 4, 50)
        self.assertEqual([value for _, _, value in self.values()], [1] * 100)
        self.run_counting(WARPS, SCENARIOS, "graph")
        self.assertEqual(self.tally("launches", "not_sampled")["graph"], 12)
        self.assertEqual(len(self.values()), self.tally("launches", "not_sampled")["counted"])
        self.run_counting(WARPS, SCENARIOS, "collective", STANDIN_DEVICES=2)
        self.assertEqual(len(self.values()), 5)

    def test_reset_and_a_failing_launch(self):
        for scenario, launches in ("reset", 5), ("failing-call", 1):
            self.run_counting(WARPS, SCENARIOS, scenario)
            self.assertEqual((len(self.values()), self.losses()), (launches, {"replayed_launches": launches}))

    @standin_only
    def test_results_that_do_not_match_the_launches_are_counted_and_left_out(self):
        self.run_counting(WARPS, SCENARIOS, "launches", 3, STANDIN_EXTRA_RANGES=1)
        self.assertEqual((self.values(), self.health()["missing_readings"]), ([], 3))

    @standin_only
    def test_refusal_is_one_line_and_the_rest_is_recorded(self):
        for function in "Enable", "Start":
            variables = {
                "PROF_COUNTERS": WARPS,
                "STANDIN_FAIL": f"cuptiRangeProfiler{function}:35",
                "PROF_QUIET": 1,
            }
            (line,) = self.scenario("launches", 3, **variables).stderr.splitlines()
            self.assertIn("--cap-add=SYS_ADMIN", line)
            self.assertIn("--cap-add=SYS_ADMIN", self.dump("counters").stderr)
            self.assertEqual(self.column("launches", "duration_ns"), [100_000] * 3)


class ApplicationReplay(Counting):
    def replay(self, counters, *command, **variables):
        return self.run_counting(counters, "--replay", "application", *command, **variables)

    def test_launch_call_and_range_count_once(self):
        self.replay(f"{WARPS};{WARPS};{WARPS},sm__threads_launched", SCENARIOS, "launches", 2)
        self.assertEqual(self.column("processes", "pass"), [1, 2, 3])
        self.assertEqual(
            self.values(),
            [(n, *pair) for n in (1, 2) for pair in ((WARPS, 1), ("sm__threads_launched.sum", 32))],
        )
        self.assertEqual((self.counts(), self.counts(value="launches")), ({"work": 1}, {"work": 2}))
        self.assertEqual(sum(self.column("api", "calls", "--name", "LaunchKernel")), 2)
        self.assertIn("1 process, 1 thread, 1 GPU, 1 stream, 2 launches, 1 range on", self.summary())

        raw = [
            row for row in self.rows("counters", "--raw") if row["launch"] == 1 and row["counter"] == WARPS
        ]
        self.assertEqual([row["pass"] for row in raw], [1, 2, 3])
        self.assertTrue(raw[0]["end_ns"] < raw[1]["start_ns"] < raw[1]["end_ns"] < raw[2]["start_ns"])
        self.assertEqual(raw[0]["end_ns"] - raw[0]["start_ns"], self.column("launches", "duration_ns")[0])

    @standin_only
    def test_512_in_each_of_three_passes_is_512(self):
        self.replay(f"{BYTES};{BYTES};{BYTES},dram__bytes_write", SCENARIOS, "launches", 1)
        self.assertEqual(self.values(), [(1, BYTES, 512), (1, "dram__bytes_write.sum", 512)])
        self.assertEqual(len(self.rows("launches")), 1)

    @standin_only
    def test_passes_that_differ_are_averaged(self):
        for number, value in enumerate([100, 200, 600], 1):
            (self.folder / f"{number}.tsv").write_text(
                f"correlation\tcounter\tvalue\n101\t{BYTES}\t{value}\n"
            )
        command = (
            shlex.join(map(str, [REPLAY, ROOT / "tests/standin/untidy.tsv"]))
            + " --counters $PROF_RUN_PASS.tsv"
        )
        self.replay(";".join([BYTES] * 3), "--kernels", "scale", "sh", "-c", command)
        self.assertEqual(self.counts("counters", "correlation", "value"), {101: 300, 112: 512})

    def test_launch_with_no_match_is_counted_and_not_guessed(self):
        command = shlex.quote(str(SCENARIOS)) + " launches $((PROF_RUN_PASS * 2))"
        self.replay(f"{WARPS};sm__threads_launched", "sh", "-c", command)
        self.assertEqual((len(self.values()), self.losses()), (4, {"unmatched_launches": 2}))
        self.assertEqual(self.column("counters", "launch", "--raw"), [1, 2, 1, 2, None, None])
        self.replay(f"{WARPS};sm__threads_launched", "sh", "-c", command.replace("PROF", "6 - PROF"))
        self.assertEqual((len(self.values()), self.losses()), (6, {"unmatched_launches": 2}))

    def test_ranks_are_matched_to_themselves(self):
        command = (
            f"for r in 0 1; do RANK=$r WORLD_SIZE=2 {shlex.quote(str(SCENARIOS))} launches $((r + 1)); done"
        )
        self.replay(f"{WARPS};sm__threads_launched", "sh", "-c", command)
        self.assertEqual(self.tally("counters", "launch", trace="."), {1: 2, 2: 2, 3: 2})
        self.assertNotIn("unmatched_launches", self.health(trace="."))

    @standin_only
    def test_groups_are_made_from_nvidias_pass_counts(self):
        self.replay(f"{THROUGHPUT},gpu__time_duration,{BYTES},dram__bytes_write", SCENARIOS, "launches", 1)
        self.assertEqual(
            [(row["pass"], row["counter"], row["end_ns"] is None) for row in self.rows("counters", "--raw")],
            [
                (1, "gpu__time_duration.sum", False),
                (1, BYTES, False),
                (1, "dram__bytes_write.sum", False),
                (2, THROUGHPUT, True),
            ],
        )
        self.assertEqual(self.column("launches", "duration_ns"), [100_000])

    def test_pass_that_fails_ends_the_run(self):
        self.assertEqual(
            self.replay(f"{WARPS};{BYTES}", "sh", "-c", "echo ran; exit 3", status=3).stdout, "ran\n"
        )


class Names(Counting):
    def test_unknown_metric_is_refused_with_the_nearest_names(self):
        for typed, nearest in [
            ("dram__bytes_raed", f"did you mean {BYTES} or "),
            ("sm__throughput", f"did you mean {THROUGHPUT} or "),
            ("dram__bytes_read.agv", "did you mean dram__bytes_read.avg or "),
            ("sped", "did you mean the set speed or memory?"),
        ]:
            result = self.run_counting(f"{WARPS},{typed}", "echo", "ran", status=2)
            self.assertIn(nearest, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_injected_library_warns_of_one_and_records_the_rest(self):
        self.assertIn(
            f"did you mean {BYTES}", self.scenario("launches", 2, PROF_COUNTERS="dram__bytes_raed").stderr
        )
        self.assertEqual(self.tally("launches", "not_sampled"), {"refused": 2})

    def test_list_for_this_gpu(self):
        self.assertIn(f"\n{BYTES}\t", self.call(RUN, "--list-counters").stdout)

    @standin_only
    @unittest.skipIf(SANITIZER, "NVIDIA's library loads another in a way that sanitizers forbid")
    def test_list_for_a_named_chip_needs_no_gpu(self):
        real = {"LD_LIBRARY_PATH": "", "PROF_CUPTI": os.environ["TEST_REAL_CUPTI"]}
        listing = self.call(RUN, "--list-counters=GA100", **real).stdout
        self.assertIn(f"\n{THROUGHPUT}\t", listing)
        self.assertGreater(listing.count("\n"), 1000)
        self.assertIn(
            "no metrics for the chip 'X1'", self.call(RUN, "--list-counters=X1", status=1, **real).stderr
        )


if __name__ == "__main__":
    main()
