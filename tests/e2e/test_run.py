"""prof-run as a command."""

import shlex
import signal

from harness import RUN, Case, main, program

SCRIPT = program("nvtx_script")
IN_SHELL = shlex.quote(str(SCRIPT))


class ProfRun(Case):
    def test_summary_goes_to_stderr_and_the_status_is_the_programs(self):
        result = self.call(RUN, "--", SCRIPT, "push:work", "pop", "wait", "exit:7", status=7)
        self.assertEqual(result.stdout, "waiting\n")
        self.assertIn(self.dump().stdout, result.stderr)

    def test_quiet(self):
        self.assertEqual(self.call(RUN, "-q", "-ot.bin", "--sampling=off", SCRIPT, "mark:a").stderr, "")
        self.assertEqual(self.files(), ["t.bin"])

    def test_signals_reach_the_program_and_its_death_is_ours(self):
        for number in signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP:
            child = self.start(RUN, SCRIPT, "push:stuck", "wait")
            self.assertEqual(child.stdout.readline(), "waiting\n")
            child.send_signal(number)
            self.assertEqual(child.wait(60), -number)
            self.assertIn("stuck", child.stderr.read())

    def test_options_after_the_program_are_the_programs(self):
        self.assertEqual(self.call(RUN, "echo", "-o", "--quiet").stdout, "-o --quiet\n")

    def test_run_with_no_events_says_so_and_shows_no_earlier_trace(self):
        self.call(RUN, SCRIPT, "push:earlier", "pop")
        self.assertRegex(self.call(RUN, "true").stderr, r"\Aprof-run: no trace was written[^\n]*\n\Z")

    def test_summary_covers_every_trace_of_the_run(self):
        twice = f"{IN_SHELL} push:a pop; {IN_SHELL} push:a pop"
        self.assertRegex(
            self.call(RUN, "-o", "t%p.bin", "sh", "-c", twice).stderr, r"2 traces: .* 2 processes"
        )
        ranks = f"for r in 0 1 2; do RANK=$r WORLD_SIZE=3 {IN_SHELL} push:a pop; done"
        self.assertRegex(self.call(RUN, "sh", "-c", ranks).stderr, r"3 traces: .* 3 processes")

    def test_unwritable_output_is_one_warning_and_the_program_runs_on(self):
        result = self.call(RUN, "-o", "no/such/t.bin", SCRIPT, "mark:a", "wait")
        self.assertEqual(result.stdout, "waiting\n")
        (line,) = result.stderr.splitlines()
        self.assertIn("no/such/t.bin: No such file or directory", line)

    def test_bad_settings_exit_2_before_the_program_runs(self):
        (self.folder / "config").write_text("\nsamplng = off\n")
        for arguments, variables, message in [
            ("--samplng off", {}, "unknown setting 'samplng'; did you mean 'sampling'?"),
            ("--sampling lanch", {}, "did you mean 'launch'?"),
            ("--sampling-period 4", {}, "not a whole number from 5 to 31"),
            ("-o %z", {}, "'%z' is not one of"),
            ("-z", {}, "unknown option '-z'"),
            ("", {"PROF_DURATION": "soon"}, "PROF_DURATION: duration: 'soon' is not a time"),
            ("", {"PROF_SAMPLNG": "off"}, "did you mean PROF_SAMPLING?"),
            ("", {"PROF_CONFIG": "config"}, "config:2: unknown setting 'samplng'"),
        ]:
            result = self.call(RUN, *arguments.split(), "echo", "ran", status=2, **variables)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")
        self.assertIn("--output needs a value", self.call(RUN, "-o", status=2).stderr)
        self.assertIn("name a program", self.call(RUN, status=2).stderr)

    def test_program_that_cannot_run(self):
        self.assertIn("cannot run ./nothing: No such file", self.call(RUN, "./nothing", status=127).stderr)
        self.call(RUN, self.folder, status=126)


if __name__ == "__main__":
    main()
