"""Declares Ruby to upnotch: benchmark-ips, its test gate, its files, and ruby. `Language` explains each member."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from upnotch.execution import toolchains
from upnotch.execution.toolchains import Installation, Program, Site, Toolchain
from upnotch.languages.base import Language, Search
from upnotch.languages.detection import Detection, Project
from upnotch.languages.kind import Kind
from upnotch.languages.outcome import Runner
from upnotch.languages.ruby import gate, gems
from upnotch.languages.source_files import Sources

_RUBY = Program("ruby", "--version")


@dataclass(frozen=True)
class _RubyToolchain(Toolchain):
    """Ruby as it is found on this machine, for a project whose commands run it."""

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        """Return the variables for a command that upnotch runs in a checkout. Its load path is as for an agent."""
        return env | self.agent_variables(env, site)

    def agent_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        """Put the checkout's `lib` first on the load path, so that `require` finds it before an installed copy.

        The result is added to the variables of the coding agent, so that what it runs uses its own edits.
        """
        folders = [str(site.checkout / "lib"), env.get("RUBYLIB", "")]
        return {"RUBYLIB": os.pathsep.join(filter(None, folders))}


class Ruby(Language):
    name = "Ruby"
    sources = (Sources(gems.SUFFIXES, ideas=Path(__file__).with_name("ideas.md")),)
    interpreters = (r"ruby[\d.]*", "jruby", "truffleruby")
    evaluators = dict.fromkeys(("Ruby",), ("eval", "instance_eval", "class_eval", "module_eval"))
    kinds = (Kind("ips", f"{__package__}.ips", "benchmark-ips", by_hand=""),)
    test_runners = (Runner(gate.COMMAND, gate.ask, gate.read),)
    test_patterns = gems.TEST_PATTERNS
    locked_patterns = (
        *("gemfile", "gems.rb", "gems.locked", "*.gemspec", ".bundle/", "**/vendor/bundle/"),
        *("rakefile", ".rspec", ".ruby-version", ".rubocop.yml"),
    )
    program = _RUBY
    # `.gem` and `.local/share/gem` are not shown whole, since `gem signin` keeps its key there.
    installation = Installation(
        folders=(".rbenv", ".rvm", ".rubies", ".gem/ruby", ".gem/jruby", ".local/share/gem/ruby"),
        settings_files=(".bundle/config", ".ruby-version"),
        variables=("GEM_HOME", "GEM_PATH", "RUBYLIB", "BUNDLE_PATH", "RBENV_ROOT"),
    )

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.ruby import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        from upnotch.languages.ruby import detect

        return detect.complete(project, detection)

    def find_toolchain(self, search: Search) -> Toolchain:
        """Return a toolchain that sets the load path, wherever the benchmarks or a command run Ruby."""
        # The config measures with benchmark-ips. The base class then refuses a missing ruby, and else finds its
        # version.
        if self.own_kind(search.config):
            return _RubyToolchain(self.installation, _RUBY, super().find_toolchain(search).version)
        # `with_scripts` is the text of the config's commands, and of the shell scripts and the Makefile that they call.
        is_run = gate.COMMAND.search(toolchains.with_scripts(search.config, search.root))
        if is_run and _RUBY.is_installed(search.env):
            return _RubyToolchain(self.installation, _RUBY, _RUBY.version(search.root, search.env))
        return Toolchain(self.installation)


LANGUAGE = Ruby()
