# Writes a line for each test that minitest or RSpec reports, for `gate.py` to read.
#
# Every Ruby process of a test gate loads this file first. It requires nothing, since a gem that is loaded ahead of
# Bundler may not be the version that the Gemfile asks for.
module UpnotchTests
  FOLDER = ENV["UPNOTCH_RUBY_REPORTS"]
  # A project's tests may stub these methods, so they are taken before any of it is loaded.
  OPEN_FILE = File.method(:open)
  MODULE_NAME = Module.instance_method(:name)

  def self.write(status, name, failure = "")
    line = "#{status} #{name.unpack1("H*")} #{failure.to_s.unpack1("H*")}\n"
    OPEN_FILE.call("#{FOLDER}/#{$$}", "ab") { |report| report.write(line) }
  end

  # Adds the hooks to a runner's reporter.
  def self.hook(reporter, hooks)
    begin
      Dir.mkdir(FOLDER)
    rescue Errno::EEXIST
      # Another process of the gate has made it.
    end
    reporter.prepend(hooks)
  end

  # Every result of minitest passes through `Minitest::CompositeReporter#record`, whatever plugins there are.
  module MinitestHooks
    def record(result)
      # Before minitest 5.11, the result is the test itself.
      test_class = result.respond_to?(:klass) ? result.klass : result.class.name
      name = "#{test_class}##{result.name}"
      if result.passed?
        UpnotchTests.write("PASSED", name)
      else
        UpnotchTests.write(result.skipped? ? "SKIPPED" : "FAILED", name, result.failure.message)
      end
      super
    end
  end

  # These methods of `RSpec::Core::Reporter` are called whatever formatters there are.
  module RSpecHooks
    def example_passed(example)
      UpnotchTests.write("PASSED", UpnotchTests.example_name(example))
      super
    end

    def example_failed(example)
      UpnotchTests.write("FAILED", UpnotchTests.example_name(example), example.exception)
      super
    end

    def example_pending(example)
      UpnotchTests.write("SKIPPED", UpnotchTests.example_name(example), example.execution_result.pending_message)
      super
    end

    # With `--fail-fast`, an example that fails at the baseline would keep the later ones out of the gate.
    def fail_fast_limit_met?
      false
    end
  end

  # RSpec words an example without a description after its last matcher, so such a one is named by its position.
  def self.example_name(example)
    metadata = example.metadata
    description = metadata[:full_description]
    if metadata[:description_args].join.empty?
      description = "#{example.example_group.metadata[:full_description]} [#{metadata[:scoped_id]}]"
    end
    "#{metadata[:rerun_file_path].delete_prefix("./")}::#{description}"
  end

  HOOKS = { "Minitest::CompositeReporter" => MinitestHooks, "RSpec::Core::Reporter" => RSpecHooks }.freeze

  # The event `end` comes when the body of a class has run.
  if FOLDER
    TracePoint.trace(:end) do |event|
      hooks = HOOKS[MODULE_NAME.bind(event.self).call]
      hook(event.self, hooks) if hooks
    end
  end
end
