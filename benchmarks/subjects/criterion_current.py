"""The Rust loop of `criterion.py`, with criterion 0.8. UPNOTCH_TEST_CRATES names a folder of crates that has it."""

from subjects import criterion
from subjects.divan import REGISTRY

source = criterion.source


def create(root):
    criterion.create(root)
    for path, old, new in [
        (".cargo/config.toml", criterion.REGISTRY, REGISTRY),
        ("timing/Cargo.toml", '"0.3"', '{ version = "0.8", default-features = false }'),
    ]:
        (root / path).write_text((root / path).read_text().replace(old, new))
    return []
