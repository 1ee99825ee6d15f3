"""What upnotch knows of any project, whatever its language."""

from upnotch.execution.toolchains import Installation
from upnotch.languages.base import Kind, Language
from upnotch.languages.generic import metric, time
from upnotch.languages.source_files import TEST_FOLDERS


class Generic(Language):
    name = "other"
    kinds = (
        Kind("time", time.survey, time.sampler, is_command=True, times_command=True),
        Kind("metric", metric.survey, metric.sampler, is_command=True, is_time=False),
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
