"""Clocks, memory gauges and report rows.

A benchmark file is `bench_<name>.py`. Its `CASES` are functions that yield `Row`s.
"""

import ctypes
import gc
import json
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    figure: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{k} {v:,g}{self.unit}" for k, v in bounds.items() if v is not None)
        low = self.at_least is not None and not self.figure >= self.at_least
        high = self.at_most is not None and not self.figure <= self.at_most
        verdict = "MISSED" if low or high else "met" if target else ""
        figure = f"{self.figure:,.0f}" if abs(self.figure) >= 100 else f"{self.figure:.3g}"
        return f"| {self.work} | {self.measured} | {figure}{self.unit} | {target} | {verdict} |"


def speedup(work: str, ours: float, peer: str, theirs: float, at_least: float | None = None) -> Row:
    measured = f"{duration(ours)}; {peer} {duration(theirs)}"
    return Row(work, measured, theirs / ours, at_least=at_least)


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Callable[[], Any], repeats: int = 5, budget: float = 3.0) -> float:
    """The fastest of `repeats` calls, or of as many as start within `budget` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        times.append(timed(call)[0])
    return min(times)


def peak_megabytes(call: Callable[[], Any]) -> float:
    """How far memory rises during `call`, by the larger of two gauges. Linux only.

    Resident memory misses what other threads reuse from their heaps, and tracing misses torch.
    """

    def status(field: str) -> float:
        text = Path("/proc/self/status").read_text()
        return int(text.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would hide the rise
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = status("VmRSS")
    tracemalloc.start()
    call()
    traced = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return max(status("VmHWM") - before, traced)


def run_peer(name: str, python: str, requirements: list[str], *arguments: object) -> Any:
    """Run `peers/run_<name>.py` in an environment of its own, and read its last line as JSON."""
    environment = ROOT / ".peers" / name
    interpreter, ready = environment / "bin" / "python", environment / "ready"
    if not ready.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", python, environment], check=True)
        subprocess.run([*uv, "pip", "install", "--python", interpreter, *requirements], check=True)
        ready.touch()
    command = [interpreter, ROOT / "benchmarks" / "peers" / f"run_{name}.py", *map(str, arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])
