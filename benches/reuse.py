"""Reusing stored results: a large one, and a great many."""

import json
import os
from pathlib import Path

from .harness import STEVO, Command, Project, heading, project, report
from .peers import stevo_task, wasi_task


def usage(here: Project) -> tuple[int, int]:
    """The store's bytes on disk, and its inodes."""
    files = {file.st_ino: file for file in map(os.lstat, Path(here.env["STEVO_HOME"]).rglob("*"))}
    return sum(file.st_blocks * 512 for file in files.values()), len(files)


def sheet(here: Project, rows: int) -> Path:
    return here.write(f"{rows}.csv", "n\n" + "".join(f"{n}\n" for n in range(rows)))


def large_result(here: Project) -> None:
    fill = ["sh", "-c", "head -c 100000000 /dev/urandom >/var/outputs/f && truncate -s 10G /var/outputs/f"]
    task = stevo_task(here, "large", command=fill, inputs={}, outputs={"f": "File"}, cache="auto")
    here.run([STEVO, "run", task])
    before, _ = usage(here)
    commands: dict[str, Command] = {
        "A hit": [STEVO, "run", task],
        "A resume": [STEVO, "run", task, "--no-cache", "--resume"],
    }
    times = here.medians(
        commands, 20, lambda printed: Path(json.loads(printed)["f"]).stat().st_size == 10 << 30
    )
    for name, seconds in times.items():
        report(f"{name} of a 10 GB result", seconds * 1000, " ms", at_most=50)
    report("… new space for each, which is its run's record", (usage(here)[0] - before) / 42 / 1000, " kB")


def many_rows(here: Project) -> None:
    command: Command = [STEVO, "map", wasi_task(here, "values"), sheet(here, 100_000), "--resume"]
    here.run(command)
    cost = here.cost(command)
    assert [json.loads(line)["outputs"]["copy"] for line in cost.stdout.splitlines()] == list(range(100_000))
    assert json.loads(here.run([STEVO, "runs", "last", "--json"]))["rows"]["reused"] == 100_000
    report("`--resume` over 100,000 rows", 100_000 / cost.seconds, " a second", at_least=20_000)
    report("… peak memory", cost.peak_megabytes, " MB", at_most=100)


def rows_with_files(here: Project) -> None:
    command: Command = [STEVO, "map", wasi_task(here, "files", outputs={"copy": "File"}), sheet(here, 10_000)]
    report("10,000 rows with a small File each", 10_000 / here.seconds(command), " a second")
    report("… inodes for each", usage(here)[1] / 10_000, "", at_most=3)
    for name in ("copied to `--out`", "already there"):
        report(
            f"… resumed and {name}", 10_000 / here.seconds([*command, "--resume", "--out=out"]), " a second"
        )


heading("Reuse")
for measure in (large_result, many_rows, rows_with_files):
    with project() as place:
        measure(place)
