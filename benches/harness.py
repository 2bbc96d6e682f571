"""What all benchmarks share: a scratch project, timing, memory, and the table of results."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
STEVO = os.environ["STEVO"]
TOOLS = Path(os.environ["STEVO_TEST_TOOLS"])

Command = Sequence[str | Path]


@dataclass
class Project:
    """A scratch folder with a store and a compile cache of its own."""

    folder: Path
    env: dict[str, str] = field(default_factory=dict)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def task(self, name: str, **keys: object) -> str:
        """Writes a task file, and gives its name."""
        return self.write(f"{name}.json", json.dumps(keys, default=str)).name

    def run(self, command: Command, *, keep_stderr: bool = True) -> str:
        """The stdout of a command that must succeed."""
        ended = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if keep_stderr else subprocess.DEVNULL,
            check=False,
        )
        if ended.returncode != 0:
            said = (ended.stderr or b"")[-2000:].decode(errors="replace")
            sys.exit(f"{command} exited with {ended.returncode}:\n{said}")
        return ended.stdout.decode()

    def seconds(self, command: Command, check: Callable[[str], bool] = lambda _: True) -> float:
        """The whole process's time. `check` sees its stdout, so that no wrong answer is timed."""
        started = time.perf_counter()
        printed = self.run(command)
        elapsed = time.perf_counter() - started
        if not check(printed):
            sys.exit(f"{command} gave a wrong result: {printed[-500:]}")
        return elapsed

    def medians(
        self, commands: Mapping[str, Command], rounds: int, check: Callable[[str], bool] = lambda _: True
    ) -> dict[str, float]:
        """Median seconds after one warm-up. The commands take turns, so that drift reaches all alike."""
        times = [
            {name: self.seconds(one, check) for name, one in commands.items()} for _ in range(rounds + 1)
        ]
        return {name: statistics.median(turn[name] for turn in times[1:]) for name in commands}

    def cost(self, command: Command, *, keep_stderr: bool = True) -> "Cost":
        """Through GNU time, since a child of this process would start at this process's size."""
        report = self.folder / ".cost"
        started = time.perf_counter()
        printed = self.run(["time", "-f", "%M %U %S", "-o", report, *command], keep_stderr=keep_stderr)
        elapsed = time.perf_counter() - started
        kilobytes, user, system = map(float, report.read_text().split())
        return Cost(elapsed, user + system, kilobytes * 1024 / 1e6, printed)


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    stdout: str


@contextmanager
def project() -> Iterator[Project]:
    root = Path(tempfile.mkdtemp(prefix="stevo-bench-"))
    (root / "project").mkdir()
    try:
        yield Project(root / "project", {"STEVO_HOME": f"{root}/home", "STEVO_CACHE_DIR": f"{root}/cache"})
    finally:
        shutil.rmtree(root, ignore_errors=True)


def cpu_seconds(project: Project, command: Command, rounds: int) -> float:
    """The mean processor time of a command, over all its threads and in the kernel."""

    def so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = so_far()
    for _ in range(rounds):
        project.run(command)
    return (so_far() - before) / rounds


def busybox_image() -> str:
    return subprocess.check_output([REPO / "tests/make-busybox-image"], text=True).strip()


def python_environment(name: str, *requirements: str) -> Path:
    """Installs packages from PyPI once, and gives the folder of their programs."""
    script = 'source tests/setup/tools.sh && python_environment "$@"'
    subprocess.run(["bash", "-c", script, "bash", name, *requirements], cwd=REPO, check=True)
    return TOOLS / name / "bin"


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| Measure | Result | Target | |\n|---|---|---|---|", flush=True)


def report(
    measure: str, value: float, unit: str, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Prints one row of the table, with whether it meets its target."""
    target, verdict = "", ""
    if at_least is not None:
        target, verdict = f"≥ {at_least:,g}{unit}", "met" if value >= at_least else "MISSED"
    if at_most is not None:
        target, verdict = f"≤ {at_most:,g}{unit}", "met" if value <= at_most else "MISSED"
    figure = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    print(f"| {measure} | {figure}{unit} | {target} | {verdict} |", flush=True)
