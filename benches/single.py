"""One task, from the start of the process to its end."""

from .harness import STEVO, cpu_seconds, heading, project, report
from .peers import Peers, docker_run, stevo_task, wasi_task

with project() as here:
    peers = Peers(here)
    ours = [STEVO, "run", stevo_task(here, "default"), "n=21"]
    times = here.medians(
        {
            "stevo": ours,
            "`docker run --rm`": docker_run("21"),
            'stevo, `network = "none"`': [STEVO, "run", stevo_task(here, "none", network="none"), "n=21"],
            "`docker run --rm --network none`": docker_run("21", "--network", "none"),
            "flyte-sdk": peers.flyte_script(21),
            "cwltool": peers.cwltool(21),
        },
        rounds=30,
        check=lambda printed: "42" in printed,
    )
    heading("One task")
    for name, seconds in times.items():
        report(name, seconds * 1000, " ms")
    default, docker, none, docker_none, flyte, cwltool = times.values()
    report("Against `docker run --rm`", docker / default, "×", at_least=1)
    report("Against `docker run --rm`, with no network", docker_none / none, "×", at_least=1.5)
    report("Against flyte-sdk", flyte / default, "×", at_least=2.3)
    report("Against cwltool", cwltool / default, "×", at_least=2)
    report("stevo's own processor time", cpu_seconds(here, ours, 20) * 1000, " ms", at_most=10)
    report("stevo's peak memory", here.cost(ours).peak_megabytes, " MB", at_most=40)
    embedded = here.medians(
        {"wasi": [STEVO, "run", wasi_task(here, "wasi"), "n=21"]}, 50, lambda out: "21" in out
    )
    report("One task on the WASI engine", embedded["wasi"] * 1000, " ms", at_most=10)
