"""A cache hit, and a flood of logs."""

import time

from .harness import STEVO, Command, heading, project, report
from .peers import Peers, stevo_task

with project() as here:
    peers = Peers(here)
    with (here.folder / "large").open("wb") as large:
        large.truncate(10**10)
    # A file's hash is remembered only once the file system's clock has moved on.
    time.sleep(0.1)
    with_file = stevo_task(here, "file", cache="auto", inputs={"n": "int", "data": "File"})
    commands: dict[str, Command] = {
        "stevo": [STEVO, "run", stevo_task(here, "cached", cache="auto"), "n=21"],
        "stevo, with a 10 GB input": [STEVO, "run", with_file, "n=21", "data=large"],
        "`flyte run --local`": peers.flyte_run(21),
    }
    times = here.medians(commands, rounds=20, check=lambda printed: "42" in printed)
    heading("A cache hit")
    for name, seconds in times.items():
        report(name, seconds * 1000, " ms")
    small, large_input, flyte = times.values()
    report("Against `flyte run --local`", flyte / small, "×", at_least=40)
    report("The same with a 10 GB input", flyte / large_input, "×", at_least=40)

    flood = ["sh", "-c", "dd if=/dev/zero bs=1000000 count=1000 2>/dev/null"]
    cost = here.cost(
        [STEVO, "run", stevo_task(here, "logs", command=flood, inputs={}, outputs={})], keep_stderr=False
    )
    saved = sum(log.stat().st_size for log in here.folder.parent.glob("home/runs/*/logs/*stdout.log"))
    assert saved == 10**9, saved
    heading("1 GB of logs, shown and saved")
    report("Time", cost.seconds, " s")
    report("Peak memory", cost.peak_megabytes, " MB", at_most=50)
