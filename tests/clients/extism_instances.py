"""Prints the median microseconds that a fresh Extism instance and one call take.

Arguments: the plugin's file, and the call's input.
"""

import statistics
import sys
import time
from pathlib import Path

import extism
from extism.extism import CompiledPlugin

# Compiled once, as Pooka's plugins are, so that only the instance is new.
compiled = CompiledPlugin(Path(sys.argv[1]).read_bytes(), wasi=True)
times = []
for _ in range(3000):
    started = time.perf_counter()
    answer = extism.Plugin(compiled).call("call", sys.argv[2])
    times.append(time.perf_counter() - started)
assert b"hello World" in answer, answer
print(statistics.median(times) * 1e6)
