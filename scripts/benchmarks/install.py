"""Installing the engine into an empty cache, with npm's own cache empty too."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Figure, turn_about


def run() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "hajer")
        environment = os.environ | {"HAJER_CACHE_DIR": str(cache), "npm_config_cache": str(Path(folder, "npm"))}
        command = [sys.executable, "-m", "hajer", "eval", "--install-only"]
        (seconds,) = turn_about(
            lambda: subprocess.run(command, env=environment, check=True, capture_output=True), rounds=1
        )
        sizes = {
            part: sum(file.lstat().st_size for file in cache.glob(f"engines/*/{part}-*/**/*")) / 1e6
            for part in ("packages", "node")
        }
    return [Figure("Cold install", f"{seconds:.0f} s; {sizes['packages']:.0f} MB, and {sizes['node']:.0f} MB for Node")]
