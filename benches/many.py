"""`stevo map` against other ways to run one task many times. Records and logs are all written."""

import json
import shlex
import statistics

from .harness import STEVO, Command, Cost, Project, heading, project, report
from .peers import Peers, docker_run, stevo_task, wasi_task

XARGS = ["sh", "-c", f"seq 0 199 | xargs -P8 -I% {shlex.join(map(str, docker_run('%')))}"]


def stevo_map(here: Project, task: str, rows: int, factor: int) -> Cost:
    sheet = here.write(f"{rows}.csv", "n\n" + "".join(f"{n}\n" for n in range(rows)))
    cost = here.cost([STEVO, "map", task, sheet])
    results = [list(json.loads(line)["outputs"].values()) for line in cost.stdout.splitlines()]
    assert results == [[n * factor] for n in range(rows)]
    return cost


def rate(here: Project, command: Command, rows: int) -> float:
    return rows / here.seconds(command, lambda printed: str((rows - 1) * 2) in printed)


with project() as here:
    peers = Peers(here)
    fresh, warm = stevo_task(here, "fresh"), stevo_task(here, "warm", reusable=True)
    embedded = wasi_task(here, "wasi")
    stevo_map(here, embedded, 1, 1)

    heading("Many tasks")
    flyte = rate(here, peers.flyte_script(*range(200)), 200)
    report("flyte-sdk, 200 rows", flyte, " a second")
    # The engine slows as the file system fills with deleted files, so the two take turns.
    turns = [(rate(here, XARGS, 200), 200 / stevo_map(here, fresh, 200, 2).seconds) for _ in range(3)]
    xargs, ours = map(statistics.median, zip(*turns, strict=True))
    report("`xargs -P8 docker run`, 200 rows", xargs, " a second")
    report("stevo, 200 rows in fresh containers", ours, " a second")
    report("Against `xargs -P8 docker run`", ours / xargs, "×", at_least=2.5)
    report("Against flyte-sdk", ours / flyte, "×", at_least=4.5)
    ours = statistics.median(5000 / stevo_map(here, warm, 5000, 2).seconds for _ in range(3))
    report("stevo, 5,000 rows, `reusable`", ours, " a second")
    report("Against flyte-sdk", ours / flyte, "×", at_least=250)
    ours = 20_000 / stevo_map(here, embedded, 20_000, 1).seconds
    report("stevo, 20,000 rows on the WASI engine", ours, " a second", at_least=2000)
    small, large = stevo_map(here, embedded, 10_000, 1), stevo_map(here, embedded, 100_000, 1)
    report("100,000 rows: peak memory", large.peak_megabytes, " MB", at_most=100)
    report("100,000 rows: rate against 10,000", 1000 * small.seconds / large.seconds, "%", at_least=80)
