"""Declares what holds for any project: the ways to measure a command, and the languages with no package here.

The kind `time` times a command, and the kind `metric` reads a number that a command prints. `Language` explains each
member.
"""

from upnotch.execution.toolchains import Installation
from upnotch.languages.base import Language
from upnotch.languages.build_tools import BuildTools, Compiler
from upnotch.languages.kind import Kind
from upnotch.languages.source_files import NATIVE_IDEAS, TEST_FOLDERS, Sources, Trait

# A count of findings would fall if a candidate put one of these beside the source. The languages lock further ones.
_LINTER_SETTINGS = (
    *(".pylintrc", "pylintrc", "pyrightconfig.json", ".bandit", ".shellcheckrc", ".stylelintrc*", ".stylelintignore"),
    *(
        ".markdownlint*",
        ".yamllint*",
        ".clang-tidy",
        ".size-limit.*",
        ".semgrepignore",
        "staticcheck.conf",
        "knip.json*",
    ),
)


class Generic(Language):
    name = "other"
    sources = (
        Sources((".pl", ".php", ".lua", ".jl")),
        Sources((".sh", ".awk", ".sql"), (Trait.GLUE,)),
        Sources((".cs",), (Trait.COMPILED, Trait.HAS_UNSAFE)),
        Sources((".f", ".f90", ".hs", ".swift"), (Trait.COMPILED, Trait.BUILT_LIKE_C)),
        Sources((".zig",), (Trait.COMPILED, Trait.BUILT_LIKE_C, Trait.NATIVE), NATIVE_IDEAS),
    )
    # `run` stands before a script in `uv run`, `go run` and their like.
    interpreters = ("(ba|z|da)?sh", "perl", "php", "lua", "julia", "Rscript", "run")
    # Pygments calls R's lexer "S".
    evaluators = dict.fromkeys(("Bash", "Perl", "PHP", "Julia", "S"), ("eval",)) | {"Lua": ("load", "loadstring")}
    build_tools = BuildTools(
        compilers=(
            Compiler(
                Trait.COMPILED,
                is_incremental=True,
                builds="(dotnet|swift|bazel|zig|cabal) build",
                builds_and_runs="(dotnet|swift|bazel|zig build|cabal) run",
            ),
            Compiler(Trait.COMPILED, is_incremental=False, builds="gfortran|ghc"),
        ),
        dependency_trackers=("bazel", "dotnet"),
    )
    kinds = (
        Kind("time", f"{__package__}.time", is_command=True, times_command=True),
        Kind("metric", f"{__package__}.metric", locked=_LINTER_SETTINGS, is_command=True, is_time=False),
    )
    test_patterns = (*TEST_FOLDERS, "*.test.*", "*.spec.*", "*.bench.*")
    locked_patterns = (
        *("*.lock", "composer.json", ".tool-versions"),
        *(".gitignore", ".gitattributes", ".gitmodules", ".lfsconfig"),
    )
    installation = Installation(
        folders=(
            *(".local/bin", ".local/lib", ".local/include", ".local/share/fonts", ".local/share/mise", ".asdf"),
            *(".tool-versions", ".nix-profile", ".linuxbrew", ".cache/ms-playwright", ".opam", ".ghcup", "R"),
            *(".cabal/store", ".julia", ".juliaup", ".dotnet", ".nuget/packages", ".elan"),
        ),
        settings_files=(".gitconfig", ".config/git/config", ".config/mise/config.toml", ".bazelrc"),
        variables=("LD_LIBRARY_PATH", "LD_PRELOAD", "SSL_CERT_FILE", "SSL_CERT_DIR", "PLAYWRIGHT_BROWSERS_PATH"),
    )


LANGUAGE = Generic()
