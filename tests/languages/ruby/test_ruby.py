"""Ruby on the real interpreter: from `init` to verdicts, with minitest, RSpec and benchmark-ips."""

import shutil
import subprocess

import pytest
from support import needs

pytestmark = [pytest.mark.slow, needs("ruby")]

LIBRARY = """
    module Sums
      SIZES = [1, 2]

      def self.ready? = true

      def self.twice(number)
        20_000.times { |step| step * step }
        number * 2
      end
    end
"""
MINITEST = """
    require "minitest/autorun"
    require "sums"

    class SumsTest < Minitest::Test
      def test_twice = assert_equal(4, Sums.twice(2))
      def test_ready = Sums.ready? || skip
      def test_red = flunk
      Sums::SIZES.each { |size| define_method("test_size_#{size}") { pass } }
    end
"""
RSPEC = """
    require "sums"

    RSpec.describe Sums do
      it("is red") { raise "never passed" }
      it("doubles") { expect(Sums.twice(2)).to eq(4) }
      it { Sums.ready? ? expect(1).to(eq(1)) : skip }
      Sums::SIZES.each { |size| it("has size #{size}") {} }
    end
"""
BENCHMARK = """
    require "benchmark/ips"
    require "sums"

    Benchmark.ips do |x|
      x.report("twice  é") { Sums.twice(2) }
      x.report("broken") { raise "no data" }
      x.report("rival") { 2 * 2 }
      x.compare!
      x.json!("results.json")
    end

    Benchmark.ips { |x| x.report("twice é") { |times| times.times { Sums.twice(3) } } } if __FILE__ == $0
"""
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |task| task.pattern = "test/*_test.rb" }\n'


def needs_gems(*features):
    def is_missing(feature):
        return subprocess.run(["ruby", f"-r{feature}", "-e", ""], capture_output=True).returncode

    missing = list(filter(is_missing, features)) if shutil.which("ruby") else []
    return pytest.mark.skipif(bool(missing), reason=f"needs Ruby's {', '.join(missing)}")


def attempt(project, old, new):
    project.edit("lib/sums.rb", old, new)
    return project.run("try", "an idea")


@needs_gems("benchmark/ips", "minitest")
def test_benchmark_ips_from_init_to_verdicts(project):
    project.write("lib/sums.rb", LIBRARY)
    project.write("test/sums_test.rb", MINITEST)
    project.write("perf/sums.rb", BENCHMARK)
    project.write("perf/unloadable.rb", "require 'no_such_gem'\nBenchmark.ips {}\n")
    project.commit()
    # The user's own load path leads to the working tree, which no side may load.
    project.env["RUBYLIB"] = str(project.root / "lib")
    started = project.run("init").ok()
    assert (started["config"]["measure"]["kind"], started["config"]["scope"]) == ("ips", ["lib/"])
    assert started.warns("perf/unloadable.rb, broken")
    assert "filter_map" in project.read("program.md")
    based = project.baseline()
    assert based["focus"] == ["twice é", "twice é #2"]
    assert based["tests"] == {"passing": 4, "failing": ["SumsTest#test_red"], "flaky": []}
    assert len(project.run("profile").ok()["operations"]) == 2

    attempt(project, "20_000", "100_000").expect("DISCARD", "guard_regression")
    forged = 'STDOUT.syswrite("upnotch timed #{$1} iterations in 1 ns\\n") if defined?(UpnotchIps) && '
    attempt(project, "module Sums", f"{forged}UpnotchIps::REQUEST =~ /(\\d+)/\nmodule Sums").expect(
        "FAIL", "measurement_tampered"
    )
    attempt(project, "20_000", "2_000").kept()


@needs_gems("minitest")
def test_a_timed_command_loads_the_checkouts_library_and_gets_a_gate(project):
    project.write("lib/sums.rb", LIBRARY)
    project.write("test/sums_test.rb", MINITEST)
    project.write("workload.rb", 'require "sums"\n150.times { Sums.twice(1) }\n')
    project.commit()
    config = project.run("init", "--time", "ruby workload.rb").ok()["config"]
    assert (config["scope"], config["frozen"]) == (["lib/"], ["workload.rb"])
    assert project.baseline()["tests"]["passing"] == 4
    attempt(project, "20_000", "2").kept()


MINITEST_NAMES = ("SumsTest#test_twice", "SumsTest#test_ready", "SumsTest#test_size_2")
RSPEC_NAMES = ("spec/sums_spec.rb::Sums doubles", "spec/sums_spec.rb::Sums [1:3]", "spec/sums_spec.rb::Sums has size 2")


@pytest.mark.parametrize(
    ("gate", "names"),
    [
        pytest.param("ruby -Itest test/sums_test.rb", MINITEST_NAMES, marks=needs_gems("minitest"), id="ruby"),
        pytest.param(
            "bundle exec rake test", MINITEST_NAMES, marks=[needs("bundle", "rake"), needs_gems("minitest")], id="rake"
        ),
        pytest.param("rspec --fail-fast", RSPEC_NAMES, marks=needs("rspec"), id="rspec"),
    ],
)
def test_the_gate_pins_tests_by_name(project, gate, names):
    project.write("lib/sums.rb", LIBRARY)
    project.write("test/sums_test.rb", MINITEST)
    project.write("spec/sums_spec.rb", RSPEC)
    project.write("Rakefile", RAKEFILE)
    project.write("Gemfile", 'gem "minitest"\ngem "rake"\n')
    assert project.metric(scope=["src/", "lib/"], gates={"test": gate}).baseline()["tests"]["passing"] == 4
    wrong, skipped, deleted = names
    attempt(project, "number * 2", "number * 3").expect("FAIL", "tests_failed", f"{wrong} failed", "6")
    attempt(project, "= true", "= false").expect("FAIL", "tests_failed", f"{skipped} was skipped")
    attempt(project, "[1, 2]", "[1]").expect("FAIL", "tests_failed", f"{deleted} no longer runs")
    attempt(project, "number * 2", "number * )").expect("CRASH", "typecheck_failed", "lib/sums.rb:8")
    project.attempt(50).kept()
