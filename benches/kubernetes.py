"""The Kubernetes engine on a one-node cluster: rows against kubectl, large data, and requests per task."""

import collections
import filecmp
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benches.harness import REPO, STEVO, TOOLS, Project, heading, project, report

IMAGE = "stevo-test/busybox:1"
ROWS = 50
ROUNDS = int(os.environ.get("ROUNDS", "21"))
GIGABYTE = 10**9


@dataclass
class Cluster:
    work: Project
    folder: Path
    enter: list[str | Path]

    def stevo(self, *args: str) -> list[str | Path]:
        return [*self.enter, STEVO, *args, "--engine", "kubernetes"]

    def kubectl(self, *args: str) -> list[str | Path]:
        admin = [f"--kubeconfig={self.folder}/admin.kubeconfig", f"--cache-dir={self.folder}/kubectl"]
        return [*self.enter, TOOLS / "kubernetes/bin/kubectl", *admin, *args]

    def requests(self) -> collections.Counter[str]:
        """All that stevo has asked so far, by verb and resource."""
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return collections.Counter(
            " ".join(filter(None, [event["verb"], *map(event["objectRef"].get, ["resource", "subresource"])]))
            for event in events
            if event["stage"] == "RequestReceived"
        )

    def settle(self) -> None:
        """Waits until the node has removed its last pod, which it does after the API has."""
        while any((self.folder / "var-lib/kubelet/pods").iterdir()):
            time.sleep(0.5)


@contextmanager
def cluster(work: Project) -> Iterator[Cluster]:
    folder = work.folder.parent / "cluster"
    start = [REPO / "tests/kubernetes/start-cluster", folder]
    with subprocess.Popen(
        start, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as script:
        inside = script.stdout.readline().decode().strip() if script.stdout else ""
        if not inside:
            raise SystemExit("the cluster did not start; it needs root on Linux")
        work.env |= {"KUBECONFIG": f"{folder}/runner.kubeconfig", "STEVO_STAGING_IMAGE": IMAGE}
        work.env |= {"NO_PROXY": "*", "no_proxy": "*"}
        started = Cluster(work, folder, ["nsenter", "-n", "-t", inside])
        role = (REPO / "docs/kubernetes.md").read_text().split("```yaml\n")[1].split("```")[0]
        work.run(started.kubectl("create", "-f", str(work.write("role.yaml", role))))
        work.run(started.kubectl("create", "rolebinding", "stevo", "--role", "stevo", "--user", "runner"))
        yield started


def pod_without_stevo(site: Cluster, task: str, number: int) -> Any:
    """The same three containers and volumes, but no data is moved, so that none has to wait."""
    pod = json.loads(site.work.run(site.stevo("run", task, f"n={number}", "--dry-run")))["manifest"]
    pod["metadata"]["name"] = f"peer-{number}"
    pod["spec"]["initContainers"][0]["command"] = ["sh", "-c", "mkdir -m 777 /stevo/outputs"]
    return pod


def kubectl_seconds(site: Cluster, pods: str) -> float:
    """From creating the pods until every task has ended, and they are deleted as stevo deletes them."""
    started = time.perf_counter()
    site.work.run(site.kubectl("create", "--validate=false", "-f", pods))
    code = '{.metadata.name} {.status.containerStatuses[?(@.name=="task")].state.terminated.exitCode}{"\\n"}'
    watch = site.kubectl("get", "pods", "--watch", "-o", f"jsonpath={code}")
    ended = set()
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True, env=os.environ | site.work.env) as events:
        for name, *status in map(str.split, events.stdout or []):
            if status not in ([], ["0"]):
                raise SystemExit(f"{name} exited with {status}")
            ended |= {name} if status else set()
            if len(ended) == ROWS:
                events.terminate()
                break
    site.work.run(site.kubectl("delete", "--raw", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0"))
    return time.perf_counter() - started


def rows(site: Cluster) -> None:
    """Rows whose pods carry their one input, and rows that are also sent a file."""
    keys = {"image": IMAGE, "outputs": {"n": "int"}}
    echo = "echo {{.inputs.n}} >/var/outputs/n"
    values = site.work.task("values", command=["sh", "-c", echo], inputs={"n": "int"}, **keys)
    inputs = {"n": "int", "f": {"type": "File", "default": site.work.write("small", "x" * 1000).name}}
    files = site.work.task(
        "files", command=["sh", "-c", f"test -s /var/inputs/f && {echo}"], inputs=inputs, **keys
    )
    sheet = site.work.write("rows.csv", "n\n" + "".join(f"{number}\n" for number in range(ROWS))).name
    items = [pod_without_stevo(site, values, number) for number in range(ROWS)]
    pods = site.work.write("pods.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": items})).name

    def is_right(printed: str) -> bool:
        return [json.loads(line)["outputs"]["n"] for line in printed.splitlines()] == list(range(ROWS))

    tasks = {"of values": values, "with a File": files}
    peer: list[float] = []
    own: dict[str, list[float]] = {kind: [] for kind in tasks}
    requests = {kind: collections.Counter[str]() for kind in tasks}
    for _ in range(ROUNDS):
        peer.append(kubectl_seconds(site, pods))
        site.settle()
        for kind, task in tasks.items():
            before = site.requests()
            own[kind].append(site.work.seconds(site.stevo("map", task, sheet, "-j", str(ROWS)), is_right))
            site.settle()
            requests[kind] += site.requests() - before
    report(f"{ROWS} pods made with kubectl, moving no data", statistics.median(peer), " s")
    for kind, times in own.items():
        report(f"{ROWS} rows {kind}", statistics.median(times), " s")
        report(
            "… rate against kubectl",
            100 * statistics.median(peer) / statistics.median(times),
            "%",
            at_least=80,
        )
        rates = [100 * theirs / ours for theirs, ours in zip(peer, times, strict=True)]
        report("… in the worst round", min(rates), "%")
        report("… in the best round", max(rates), "%")
        for request, count in [("all", requests[kind].total()), *requests[kind].most_common(4)]:
            report(f"… requests per task: {request}", count / ROUNDS / ROWS, "")


def large_data(site: Cluster) -> None:
    command = ["cp", "/var/inputs/f", "/var/outputs/f"]
    task = site.work.task("copy", image=IMAGE, command=command, inputs={"f": "File"}, outputs={"f": "File"})
    with (site.work.folder / "large").open("wb") as large:
        large.writelines(os.urandom(GIGABYTE // 100) for _ in range(100))
    cost = site.work.cost(site.stevo("run", task, "f=large", "--out", "out"))
    if not filecmp.cmp(site.work.folder / "large", site.work.folder / "out/f", shallow=False):
        raise SystemExit("the file came back changed")
    report("1 GB in and 1 GB out through the API", cost.seconds, " s")
    report("Its peak memory", cost.peak_megabytes, " MB", at_most=100)


def main() -> None:
    with project() as work, cluster(work) as site:
        heading("Kubernetes")
        rows(site)
        large_data(site)


if __name__ == "__main__":
    main()
