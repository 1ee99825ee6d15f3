"""What upnotch reads from a Ruby project's files and from its probes. None of this needs Ruby."""

from unittest.mock import Mock

import pytest

from upnotch.execution.child import Finished
from upnotch.languages.detection import InitOptions
from upnotch.languages.outcome import CaseResult, CaseStatus, OutcomeBuilder
from upnotch.languages.ruby import gate, ips
from upnotch.measure.reader import UnreadableError
from upnotch.repo.git import Git
from upnotch.setup import detect

SCRIPT = "Benchmark.ips { |x| x.report('a') { 1 } }\n"


def detected(project, files, **options):
    for path, text in files.items():
        project.write(path, text)
    project.commit()
    return detect.detect(Git(project.root), InitOptions(**options))


def test_a_gem_in_a_subfolder_runs_under_bundler_with_its_ignored_lock(project):
    files = dict.fromkeys(["gem/Gemfile", "gem/Gemfile.lock", "gem/.rspec", "gem/spec/a_spec.rb", "gem/lib/a.rb"], "")
    files |= {".gitignore": "Gemfile.lock", "gem/perf/a.rb": SCRIPT, "gem/perf/b.rb": f"# {SCRIPT}"}
    detection = detected(project, files)
    config = detection.config
    assert detection.benchmark_files == ["gem/perf/a.rb"]
    assert (config.scope, config.carry) == (["gem/lib/"], ["gem/Gemfile.lock"])
    assert (config.measure.command, config.gates.test) == ("bundle exec ruby", "cd gem && bundle exec rspec")


@pytest.mark.parametrize(
    ("files", "options", "start"),
    [
        ({"test/a_test.rb": "", "Rakefile": "Rake::TestTask.new"}, {}, "rake test"),
        ({"test/a_test.rb": "", "Rakefile": ""}, {}, "ruby -Ilib -Itest"),
        ({"spec/a_spec.rb": "require 'minitest/autorun'"}, {}, "ruby -Ilib -Ispec"),
        ({"spec/a_spec.rb": "RSpec.describe", "test/a_test.rb": ""}, {}, "rspec && ruby"),
        ({"test/a_test.rb": ""}, {"guard": "make check"}, "make check"),
    ],
)
def test_the_gate_of_a_timed_command(project, files, options, start):
    config = detected(project, {"lib/a.rb": "", **files}, time="ruby lib/a.rb", **options).config
    assert config.gates.test.startswith(start)


def test_a_timed_command_carries_bundlers_files(project):
    files = {".gitignore": "Gemfile.lock\nvendor/", "lib/a.rb": "", "Gemfile.lock": "", "vendor/bundle/a": ""}
    assert detected(project, files, time="bundle exec ruby lib/a.rb").config.carry == ["Gemfile.lock", "vendor/bundle/"]


def test_only_commands_that_run_ruby_get_the_probe():
    assert all(map(gate.COMMAND.search, ["bin/rails test", "cd a && rake", "ruby3.1 -v", "./check.rb"]))
    assert not any(map(gate.COMMAND.search, ["pytest tests/ruby/", "npm run bundle", "make brake", "sh rake.sh"]))


def read_gate(folder, report="", output=""):
    (folder / "ruby-reports").mkdir()
    (folder / "ruby-reports/1").write_text(report)
    outcome = OutcomeBuilder(Finished(1, "", output, 0, 0, "", truncated=False, timed_out=False, killed=""))
    gate.read(Mock(tmp=folder, path=folder), outcome)
    return outcome


def test_a_report_gives_steady_names_and_a_cut_line_vouches_for_nothing(tmp_path):
    name = "takes #<É:0x00007f2c5e8b1d40>".encode().hex()
    outcome = read_gate(tmp_path, f"PASSED {name} \nFAILED {b'b'.hex()} {b'why'.hex()}\nPASSED {b'c'.hex()} ")
    assert outcome.passed == {"takes #<É>"}
    assert outcome.not_passed == {"b": CaseResult(CaseStatus.FAILED, "why")}


@pytest.mark.parametrize(
    ("output", "is_rubys"),
    [("a.rb:1: syntax error (SyntaxError)", True), ("\nSyntaxError:\n", True), ("Liquid::SyntaxError: no", False)],
)
def test_only_rubys_own_syntax_error_is_a_failed_build(tmp_path, output, is_rubys):
    assert read_gate(tmp_path, output=output).did_not_build is is_rubys


def test_a_syntax_error_is_quoted_without_frames(tmp_path):
    output = f"<internal:a.rb>:85:in `require': {tmp_path}/b.rb:1: oh (SyntaxError)\n\tfrom c.rb:2:in `<main>'\n"
    assert read_gate(tmp_path, output=output).done.output == "b.rb:1: oh (SyntaxError)"


def test_entries_are_listed_with_the_files_that_they_run():
    output = "hello\nupnotch entry A::b\nupnotch runs /x/a.rb\nupnotch entry c\n"
    assert ips.read_entries("b.rb", output) == {"b.rb::A::b": ["/x/a.rb"], "b.rb::c": []}


def test_a_time_leaves_out_the_other_sides_turns_and_has_to_be_of_the_iterations_asked_for():
    ran = Mock(output="upnotch timed 10 iterations in 500 ns\n", share=lambda *_: 0.5)
    assert list(ips.read_times("a", 10, ran)) == [("a", 25)]
    with pytest.raises(UnreadableError, match="not the 20"):
        list(ips.read_times("a", 20, ran))
