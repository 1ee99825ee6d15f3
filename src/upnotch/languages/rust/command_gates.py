"""Completes the config of `init --time` and `--verify` for a project in Rust, with the command that runs its tests."""

from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, with_test_commands
from upnotch.languages.rust import crates


def complete(project: Project, detection: Detection) -> Detection:
    """Add `cargo test` as the test gate, for the whole workspace if that passes, and else for the main package."""
    package = project.commonest_folder(detection.config, (".rs",), "Cargo.toml")
    manifests = crates.manifests(project.root, project.tracked)
    if package is None or package not in manifests:
        return detection
    workspace = crates.workspace(package, manifests)
    commands = [layout.inside(package, command) for command in ("cargo test", "cargo test --tests")]
    if "workspace" in manifests[workspace]:
        commands.insert(0, layout.inside(workspace, "cargo test --workspace"))
    return with_test_commands(detection, commands)
