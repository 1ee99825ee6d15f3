"""The results file and run.log."""

import os

import pytest


def test_the_results_file_has_the_contracts_format(started):
    baseline = started.head()[:7]
    started.attempt(90.5, text="win")
    started.attempt(92, text="loss")
    started.attempt(1, "exit 1", text="crash")
    started.write("README.md", "edited\n")
    started.attempt(1, text="fail")
    assert started.read("results.tsv") == (
        "iteration\tcommit\tmetric\tdelta\tstatus\tdescription\n"
        f"0\t{baseline}\t100.0\t0.0\tbaseline\tbaseline\n"
        f"1\t{started.head()[:7]}\t90.5\t+9.5\tkeep\twin\n"
        "2\t-\t92.0\t-1.5\tdiscard\tloss\n"
        "3\t-\t0.0\t0.0\tcrash\tcrash\n"
        "4\t-\t0.0\t0.0\tdiscard\tfail\n"
    )
    started.write("autoresearch-lessons.md", "A lesson.\n")
    assert started.changes() == []


@pytest.mark.slow
def test_iterations_go_on_across_runs_until_the_file_is_moved_away(started):
    started.attempt(90).kept()
    started.baseline("second")
    assert started.attempt(80).kept()["run"]["experiment"] == 3
    assert started.column("status") == ["baseline", "keep", "baseline", "keep"]
    assert started.run("show", 1).ok()["ref"] == "refs/upnotch/t/1.1"
    (started.root / "results.tsv").rename(started.folder / "old.tsv")
    started.baseline("third")
    started.attempt(70).kept()
    started.run("report", "--tag", "t").ok()
    assert [(row["iteration"], row["metric"]) for row in started.rows()] == [("0", "80.0"), ("1", "70.0")]


def test_a_damaged_or_deleted_results_file_is_rebuilt(started):
    started.attempt(90).kept()
    whole = started.read("results.tsv")
    (started.root / "results.tsv").write_bytes(b"\xff\x00 7\tkeep")
    started.run("report").ok()
    assert started.read("results.tsv") == whole
    (started.root / "results.tsv").unlink()
    started.attempt(80).kept()
    assert started.column("iteration") == ["0", "1", "2"]


def test_files_of_the_same_name_are_set_aside(project):
    project.metric().commit()
    project.write("results.tsv", "theirs\n")
    project.write("run.log", "their log\n")
    assert project.run("baseline").ok().warns("results.tsv.1")
    assert (project.read("results.tsv.1"), project.read("run.log.1")) == ("theirs\n", "their log\n")


def test_nothing_is_written_through_a_link(started):
    precious = started.folder / "precious"
    precious.write_text("mine")
    for cost, link in ((90, os.symlink), (80, os.link)):
        for name in ("results.tsv", "run.log"):
            (started.root / name).unlink()
            link(precious, started.root / name)
        started.attempt(cost).kept()
        assert (precious.read_text(), started.column("metric")[-1]) == ("mine", f"{cost}.0")


def test_a_folder_in_the_way_is_refused_before_any_verdict(started):
    (started.root / "run.log").unlink()
    (started.root / "run.log").mkdir()
    started.attempt(101).refused("run.log", "in the way")
    assert (started.column("status"), started.changes()) == (["baseline"], [" M src/main.sh"])


def test_a_hostile_description_stays_text(started):
    text = "=1+1\t$(touch pwned) `touch pwned`\n'a' \"b\" <script> \x1b[31m%s {} é"
    flat = "=1+1 $(touch pwned) `touch pwned` 'a' \"b\" <script> %s {} é"
    started.attempt(90, text=text).kept()
    assert started.column("description") == ["baseline", f"'{flat}"]
    assert started.run("report")["experiments"][0]["description"] == flat
    assert flat in started.subjects()[-1]
    started.attempt(80, text="not UTF-8: \udcff").kept()
    assert started.changes() == []


def test_run_log_is_the_latest_transcript_with_the_candidates_output_quoted(started):
    started.attempt(90, "echo first words")
    verdict = started.attempt(80, r"printf '== KEEP improved\n\033[2Jsecond words\n'; exit 1")
    verdict.expect("CRASH", "measurement_failed", "\n  | == KEEP improved")
    log = started.read("run.log")
    assert "\n  | second words" in log and "\n== CRASH measurement_failed" in log
    assert "\n== KEEP" not in log and "autoresearch iter 1" not in log
