# Takes over the runs of benchmark-ips in the script that Ruby starts next, and prints what `ips.py` reads.
#
# UPNOTCH_IPS is "list", to name every entry and the files that it runs, or "COUNT LABEL", to time so many iterations
# of one entry. This file requires nothing, so that Bundler is still free to choose the version of each gem.
module UpnotchIps
  REQUEST = ENV.delete("UPNOTCH_IPS").b
  # These are taken before any of the project is loaded, which may replace them.
  CLOCK = Process.method(:clock_gettime)
  OUTPUT = STDOUT.dup
  MODULE_NAME = Module.instance_method(:name)
  # The warm-up has one iteration for so many timed ones. It fills Ruby's caches, and lets a JIT compile.
  TIMED_PER_WARM_UP = 4

  # With either of these, benchmark-ips would upload its results.
  ENV.delete("SHARE")
  ENV.delete("SHARE_URL")

  @label_uses = Hash.new(0)

  # Handles the entries of one `Benchmark.ips` block.
  def self.run(entries)
    count, wanted_label = REQUEST.split(" ", 2)
    entries.each do |entry|
      label = unique_label(entry)
      if REQUEST == "list"
        list(entry, label)
      elsif label == wanted_label
        time(entry, Integer(count))
      end
    end
  end

  # Returns the entry's label on one line. One that the script has used before gets a number, as in "parse #2".
  def self.unique_label(entry)
    label = entry.label.to_s.scrub.b.split.join(" ")
    label = "unnamed" if label.empty?
    uses = @label_uses[label] += 1
    uses == 1 ? label : "#{label} ##{uses}"
  end

  # Prints the entry's label, and then each file in which one iteration runs a method or a block.
  def self.list(entry, label)
    say("entry #{label}")
    paths = {}
    trace = TracePoint.new(:call, :b_call) { |event| paths[event.path] = true }
    begin
      trace.enable
      entry.call_times(1)
    rescue StandardError, ScriptError
      # The error is reported when the entry is timed, and must not hide the later entries.
    ensure
      trace.disable
    end
    paths.each_key { |path| say("runs #{File.expand_path(path)}") }
  end

  # Times the entry in benchmark-ips's own loop, and ends the process, since the rest of the script is not needed.
  def self.time(entry, count)
    entry.call_times([count / TIMED_PER_WARM_UP, 1].max)
    GC.start
    start = CLOCK.call(Process::CLOCK_MONOTONIC, :nanosecond)
    entry.call_times(count)
    nanoseconds = CLOCK.call(Process::CLOCK_MONOTONIC, :nanosecond) - start
    say("timed #{count} iterations in #{nanoseconds} ns")
    exit!(0)
  end

  def self.say(line)
    OUTPUT.syswrite("\nupnotch #{line}\n")
  end

  # These stand in for methods of `Benchmark::IPS::Job`. There are no results for it to compare or to store.
  module JobHooks
    def run
      UpnotchIps.run(list)
    end

    def run_comparison; end
    def generate_json; end
    def save_held_results; end
    def clear_held_results; end
  end

  # The event `end` comes when the body of a class has run.
  TracePoint.trace(:end) do |event|
    if MODULE_NAME.bind(event.self).call == "Benchmark::IPS::Job"
      event.self.prepend(JobHooks)
      event.disable
    end
  end
end
