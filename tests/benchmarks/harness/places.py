"""Where the binary, the test data and the caches are."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target"))
BINARY = Path(os.environ.get("POOKA_BINARY", TARGET / "release/pooka")).resolve()
TEST_DATA = Path(os.environ.get("POOKA_TEST_DATA", REPOSITORY / "../shared/data")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pooka-tests"
