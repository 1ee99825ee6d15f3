"""Go's formatters and linters. Every module is held to gofmt and `go vet`."""

from collections.abc import Collection

from upnotch.languages.linting import search
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import CACHE, Linter, Tool

_SOURCES = (".go",)
_WORKFLOWS = ".github/workflows/*"
_PACKAGES = {
    "goimports": "golang.org/x/tools/cmd/goimports",
    "gofumpt": "mvdan.cc/gofumpt",
    "staticcheck": "honnef.co/go/tools/cmd/staticcheck",
    "golangci-lint": "github.com/golangci/golangci-lint/v2/cmd/golangci-lint",
}


def _formatter(name: str, hook: str, settings: dict[str, str]) -> Tool:
    return Tool(
        name, _SOURCES, None, "-w", modes="-[ldw]", hooks=(hook,), settings=settings, probe=f"command -v {name}"
    )


_TOOLS = (
    _formatter("gofmt", "go-fmt", {"go.mod": ""}),
    _formatter("goimports", "go-imports", {}),
    _formatter("gofumpt", "go-fumpt", {}),
    Tool("go vet", _SOURCES, arguments="./...", hooks=("go-vet",), settings={"go.mod": ""}, probe="go version"),
    Tool(
        "staticcheck",
        _SOURCES,
        arguments="./...",
        settings={"staticcheck.conf": "", _WORKFLOWS: "/staticcheck-action"},
        env={"STATICCHECK_CACHE": f"{CACHE}/staticcheck"},
    ),
    Tool(
        "golangci-lint run",
        _SOURCES,
        arguments="./...",
        modes=r"--fix|--new-from-rev[ =]\S+|--out-format[ =]\S+",
        hooks=("golangci-lint", "golangci-lint-full"),
        settings={".golangci.*": "", _WORKFLOWS: "/golangci-lint-action"},
        env={"GOLANGCI_LINT_CACHE": f"{CACHE}/golangci-lint"},
    ),
)


def find(project: LintedProject, paths: Collection[str]) -> list[Linter]:
    return [linter._replace(install=_install(linter)) for linter in search.find(project, paths, _TOOLS)]


def _install(linter: Linter) -> str:
    package = _PACKAGES.get(linter.name.split()[0])
    version = f"v{linter.pinned}" if linter.pinned.startswith("2.") else "latest"
    return f"go install {package}@{version}" if package else "apt install golang-go"
