"""Fetching a task against Flyte's own CLI, and the memory of a large upload, on the test server."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from benches.harness import REPO, STEVO, TOOLS, Command, Project, heading, project, report

PROGRAMS = TOOLS / "flyte/bin"
UPLOAD_BYTES = 10**9


@contextmanager
def server(scratch: Project) -> Iterator[None]:
    """Starts the server, and points both tools at it."""
    script = {"upload_limit": UPLOAD_BYTES, "outputs": {}}
    folder = scratch.write("server/script.json", json.dumps(script)).parent
    command: Command = [PROGRAMS / "python", "-B", REPO / "tests/flyte/backend", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        admin = {"endpoint": f"127.0.0.1:{json.loads(process.stdout.readline())['port']}", "insecure": True}
        config = {"admin": admin, "task": {"org": "acme", "project": "demo", "domain": "development"}}
        scratch.write("config.yaml", json.dumps(config))
        # The caller's own variables would beat the file.
        for name in [name for name in os.environ if name.startswith("FLYTE_")]:
            del os.environ[name]
        yield


def main() -> None:
    heading("Flyte")
    with project() as scratch, server(scratch):
        command = ["sh", "-c", "wc -l < /var/inputs/text"]
        task = scratch.task("count", image="alpine:3", command=command, inputs={"text": "File"})
        scratch.run([STEVO, "deploy", task, "--version", "v1"])

        commands: dict[str, Command] = {
            "exact": [STEVO, "show", "flyte:count@v1"],
            "latest": [STEVO, "show", "flyte:count"],
            "peer": [PROGRAMS / "flyte", "get", "task", "count", "v1"],
        }
        seconds = scratch.medians(commands, 9, lambda printed: "raw-container" in printed)
        report("`stevo show flyte:NAME@VERSION`", seconds["exact"] * 1000, " ms")
        report("`stevo show flyte:NAME`, which first finds the latest", seconds["latest"] * 1000, " ms")
        report("`flyte get task NAME VERSION`", seconds["peer"] * 1000, " ms")
        report("`show flyte:NAME` against the SDK", seconds["peer"] / seconds["latest"], "×", at_least=20)

        with (scratch.folder / "large").open("wb") as large:
            large.truncate(UPLOAD_BYTES)
        # Plugins are compiled on their first use, which is not the upload's cost.
        scratch.run([STEVO, "run", "flyte:count", f"text={task}"])
        cost = scratch.cost([STEVO, "run", "flyte:count", "text=large"])
        [stored] = (scratch.folder / "server/store").rglob("large")
        assert stored.stat().st_size == UPLOAD_BYTES
        report("A run that uploads 1 GB", cost.seconds, " s")
        report("Its peak memory", cost.peak_megabytes, " MB", at_most=64)


if __name__ == "__main__":
    main()
