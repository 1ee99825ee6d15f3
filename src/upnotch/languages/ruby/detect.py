"""Works out, for `upnotch init`, the config of a Ruby project: its benchmark-ips scripts, scope and test gate.

The config's *scope* is the files that an experiment may edit, and its *test gate* is the command whose tests a change
must keep passing. `carry` lists the untracked files that upnotch's checkouts need all the same. A gem is known by its
folder, which has a final slash and is empty for the repository's root.
"""

import re

from msgspec.structs import replace

from upnotch.core.config import Config, Measure
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, leaving_out, with_gates
from upnotch.languages.ruby import gems

# Bundler needs these, and git often ignores them.
_BUNDLER_FILES = ("Gemfile.lock", ".bundle/config", "vendor/bundle/")
# This matches `Rake::TestTask.new`, `Minitest::TestTask.create` and `task :test`.
_TEST_TASK = re.compile(r"TestTask|\btask[ (]+:?test\b")
_USES_RSPEC = re.compile(r"\bRSpec\b|require .rspec")
# This does what Rake's test task does. minitest runs the loaded tests when Ruby exits.
_LOAD_TESTS = (
    """ruby -Ilib -I{0} -e 'Dir["{0}/**/{{*_test,test_*,*_spec}}.rb"].sort.each {{ |f| require "./#{{f}}" }}'"""
)


def detect(project: Project) -> Detection | None:
    """Take the topmost gem that has benchmark scripts below the start folder, and leave out those of any other.

    The start folder is where `init` was started. The result is None if there is no such script.
    """
    all_files = gems.benchmark_files(project.root, project.tracked)
    folder_of = {file: gems.folder_of(file, project.tracked) for file in all_files if file.startswith(project.start)}
    if not folder_of:
        return None
    folder = min(folder_of.values(), key=len)
    files = [file for file in folder_of if folder_of[file] == folder]
    bundle_exec = _bundle_exec(project, folder)
    config = Config(
        scope=_scope(project, folder, files),
        carry=_untracked_bundler_files(project, folder) if bundle_exec else [],
        measure=Measure(kind="ips", command=f"{bundle_exec}ruby"),
    )
    config = leaving_out(config, [file for file in all_files if file not in files])
    return _with_test_gate(project, Detection(config, files), folder)


def complete(project: Project, detection: Detection) -> Detection:
    """For `init --time` and `--verify`: where Ruby files are in scope, carry Bundler's files, and find a test gate.

    Those flags measure a command that the user gives. `detection` holds the config so far, and a gate in it stays.
    """
    sources = [path for path in project.editable(detection.config) if path.endswith(gems.SUFFIXES)]
    if not sources:
        return detection
    topmost_source = min(sources, key=lambda path: path.count("/"))
    folder = gems.folder_of(topmost_source, project.tracked)
    carry = [*detection.config.carry, *_untracked_bundler_files(project, folder)]
    detection = replace(detection, config=replace(detection.config, carry=carry))
    return detection if detection.config.gates.test else _with_test_gate(project, detection, folder)


def _scope(project: Project, folder: str, benchmark_files: list[str]) -> list[str]:
    """Return patterns for the gem's `lib` and `app`, or else for wherever its Ruby files are."""
    editable = project.editable(Config(scope=["*"]), benchmark_files)
    sources = [path for path in editable if path.startswith(folder) and path.endswith(gems.SUFFIXES)]
    library = [path for path in sources if path.startswith((f"{folder}lib/", f"{folder}app/"))]
    return layout.top_patterns(library or sources, folder)


def _bundle_exec(project: Project, folder: str) -> str:
    """Return the words that start a command under Bundler. There are none without the lock of `bundle install`."""
    return "bundle exec " if (project.root / folder / "Gemfile.lock").is_file() else ""


def _untracked_bundler_files(project: Project, folder: str) -> list[str]:
    """Return patterns for what `bundle install` has left in the gem's folder, and a checkout would lack."""
    present = [folder + name for name in _BUNDLER_FILES if (project.root / folder / name).exists()]
    return [layout.pattern(path) for path in present if not any(file.startswith(path) for file in project.tracked)]


def _with_test_gate(project: Project, detection: Detection, folder: str) -> Detection:
    """Give the detection the gem's likeliest test command as its gate, and any other as a fallback.

    `init` tries the fallbacks in turn if the gate fails as a whole.
    """
    commands = [layout.inside(folder, command) for command in _test_commands(project, folder)]
    if not commands:
        return detection
    gate, *fallbacks = commands
    return replace(detection, config=with_gates(detection.config, test=gate), fallback_tests=fallbacks)


def _test_commands(project: Project, folder: str) -> list[str]:
    """Return the commands that may run the gem's tests in its folder, the likeliest first."""
    files = [path.removeprefix(folder) for path in project.tracked if path.startswith(folder)]
    specs = [path for path in files if path.startswith("spec/") and path.endswith(".rb")]
    has_rspec = ".rspec" in files or any(_USES_RSPEC.search(project.read(folder + path)) for path in specs)
    # minitest has a style of specs too.
    minitest_folders = ("test", "tests") if has_rspec else ("test", "tests", "spec")
    ruby_folders = {path.partition("/")[0] for path in files if path.endswith(".rb")}
    minitest = [_LOAD_TESTS.format(name) for name in minitest_folders if name in ruby_folders]
    if minitest and "Rakefile" in files and _TEST_TASK.search(project.read(f"{folder}Rakefile")):
        minitest.insert(0, "rake test")

    bundle_exec = _bundle_exec(project, folder)
    commands = [bundle_exec + command for command in minitest]
    if not (has_rspec and specs):
        return commands
    rspec = f"{bundle_exec}rspec"
    return [*(f"{rspec} && {command}" for command in commands), rspec]
