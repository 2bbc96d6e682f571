"""Every command, on small inputs and on large ones."""

import json
import shutil
import time
from pathlib import Path

from .harness import REPO, STEVO, Command, Project, heading, project, report
from .peers import stevo_task, wasi_task


def small(here: Project) -> None:
    task, sheet = wasi_task(here, "small"), here.write("sheet.csv", "n\n1\n")
    lines = REPO / "examples/plugins/lines.wasm"
    heading("Small inputs, with no engine or the embedded one")
    report("A first `run`, with nothing compiled", here.seconds([STEVO, "run", task, "n=1"]) * 1000, " ms")
    commands: dict[str, Command] = {
        "run": ["run", task, "n=1"],
        "run --dry-run": ["run", task, "n=1", "--dry-run"],
        "map": ["map", task, sheet],
        "check": ["check", task],
        "show": ["show", task],
        "export": [
            "export",
            stevo_task(here, "docker"),
            "--org=o",
            "--project=p",
            "--domain=d",
            "--version=v",
        ],
        "plugin list": ["plugin", "list"],
        "plugin call": ["plugin", "call", lines, sheet],
        "runs": ["runs"],
        "logs": ["logs", "last"],
        "gc": ["gc"],
        "schema": ["schema"],
        "completions": ["completions", "bash"],
    }
    for name, seconds in here.medians({name: [STEVO, *rest] for name, rest in commands.items()}, 20).items():
        report(f"`{name}`", seconds * 1000, " ms", at_most=10)


def scaling(here: Project, measure: str, smaller: Command, larger: Command) -> None:
    """`larger` does ten times the work."""
    tenth, whole = here.medians({"smaller": smaller, "larger": larger}, 1).values()
    report(measure, whole, " s")
    report("… against a tenth of it", whole / tenth, "×", at_most=12)


def folder_in(here: Project, files: int) -> Command:
    for number in range(files):
        here.write(f"in-{files}/{number}", "x")
    count = ["sh", "-c", f"test $(ls /var/inputs/d | wc -l) = {files}"]
    return [
        STEVO,
        "run",
        stevo_task(here, f"in-{files}", command=count, inputs={"d": "Dir"}, outputs={}),
        f"d=in-{files}",
    ]


def folder_out(here: Project, files: int) -> Command:
    fill = ["sh", "-c", f"mkdir /var/outputs/d && cd /var/outputs/d && seq {files} | xargs touch"]
    return [STEVO, "run", stevo_task(here, f"out-{files}", command=fill, inputs={}, outputs={"d": "Dir"})]


def many_inputs(here: Project, count: int) -> Command:
    inputs = {f"n{number}": {"type": "int", "default": number} for number in range(count)}
    command = ["toolbox", "echo", *(f"{{{{.inputs.{name}}}}}" for name in inputs)]
    return [
        STEVO,
        "run",
        "-q",
        wasi_task(here, f"inputs-{count}", command=command, inputs=inputs, outputs={}),
    ]


def table(here: Project, megabytes: int, input_type: str, outputs: dict[str, str], **keys: str) -> Command:
    block = "".join(
        f"sample-{number:06},{number * 7},{number / 3:.4f},some words\n" for number in range(25_000)
    )
    path = here.write(
        f"{megabytes}.csv", "name,reads,share,note\n" + block * (megabytes * 10**6 // len(block))
    )
    command = ["toolbox", "copy", "/var/inputs/t", "/var/outputs/t"]
    inputs = {"t": input_type}
    task = wasi_task(here, f"table-{input_type}", command=command, inputs=inputs, outputs=outputs, **keys)
    return [STEVO, "run", task, f"t={path}"]


def large_file(here: Project) -> None:
    with (here.folder / "large").open("wb") as file:
        file.truncate(10**10)
    script = "test $(stat -c %s /var/inputs/f) = 10000000000 && truncate -s 10000000000 /var/outputs/f"
    task = stevo_task(
        here, "large", command=["sh", "-c", script], inputs={"f": "File"}, outputs={"f": "File"}
    )
    report(
        "A 10 GB File in and out, on Docker", here.seconds([STEVO, "run", task, "f=large", "--out=out"]), " s"
    )
    # A copy would have filled the holes.
    report("… bytes copied", (here.folder / "out/f").stat().st_blocks * 512, "", at_most=0)


def past_runs(here: Project, count: int) -> None:
    runs = Path(here.env["STEVO_HOME"]) / "runs"
    shutil.rmtree(runs)
    here.run([STEVO, "run", wasi_task(here, "small"), "n=1"])
    record = json.loads(next(runs.glob("*/record.json")).read_text())
    for number in range(count - 1):
        name = f"20200101-000000-{number:08x}"
        (runs / name / "logs").mkdir(parents=True)
        (runs / name / "record.json").write_text(json.dumps(record | {"id": name}))
    time.sleep(1)
    for command in (
        ["runs"],
        ["logs", "last"],
        ["runs", "--all", "--json"],
        ["gc"],
        ["gc", "--older-than", "0"],
    ):
        report(f"`{' '.join(command)}` with {count:,} past runs", here.seconds([STEVO, *command]), " s")
    assert not any(runs.iterdir())


with project() as here:
    small(here)
    heading("Large inputs")
    report("A Dir of one file in, on Docker", here.seconds(folder_in(here, 1)), " s")
    scaling(here, "A Dir of 100,000 files in", folder_in(here, 10_000), folder_in(here, 100_000))
    scaling(here, "A Dir of 100,000 files out", folder_out(here, 10_000), folder_out(here, 100_000))
    large_file(here)
    scaling(here, "1,000 inputs", many_inputs(here, 100), many_inputs(here, 1000))
    scaling(here, "A 100 MB `csv` input", table(here, 10, "csv", {}), table(here, 100, "csv", {}))
    as_output = table(here, 100, "File", {"t": "csv"})
    scaling(here, "A 100 MB `csv` output", table(here, 10, "File", {"t": "csv"}), as_output)
    report("… peak memory", here.cost(as_output).peak_megabytes, " MB")
    cached = table(here, 100, "File", {"t": "csv"}, cache="auto")
    here.seconds(cached)
    hit = here.cost(cached)
    report("The same from the cache", hit.seconds, " s")
    report("… peak memory", hit.peak_megabytes, " MB")
    past_runs(here, 100_000)
