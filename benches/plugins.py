"""What plugins cost."""

import json
import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

from .harness import REPO, STEVO, Command, Project, heading, project, report
from .peers import wasi_task

EXAMPLES = REPO / "examples/plugins"
CALLS = 5000


def task_beside_plugins(here: Project, folder: str, output_type: str, unused: int) -> Command:
    plugins = here.folder / folder / "plugins"
    plugins.mkdir(parents=True)
    shutil.copy(EXAMPLES / "lines.wasm", plugins)
    for number in range(unused):
        shutil.copy(EXAMPLES / "dotenv.wasm", plugins / f"unused-{number}.wasm")
    task = wasi_task(here, f"{folder}/task", outputs={"copy": output_type})
    return [STEVO, "run", f"{folder}/{task}", "n=21"]


def task_with_many_calls(here: Project, item_type: str) -> Command:
    """Each item of a list of a plugin's type is one call, in a fresh instance, that reads a file."""
    here.write("word", "word\n")
    here.write("items.json", json.dumps({"n": 1, "items": ["word"] * CALLS}))
    task = wasi_task(here, f"used/{item_type}", inputs={"n": "int", "items": f"list[{item_type}]"})
    return [STEVO, "run", f"used/{task}", "--inputs", "items.json", "--dry-run"]


def has_every_item(printed: str) -> bool:
    return len(json.loads(printed)["inputs"]["items"]) == CALLS


def write_fastq(path: Path) -> int:
    """Gives the number of reads, which have 150 bases each."""
    generator = random.Random(1)

    def read(number: int) -> str:
        bases, scores = ("".join(generator.choices(letters, k=150)) for letters in ("ACGTN", "#,5:?FI"))
        return f"@read-{number}\n{bases}\n+\n{scores}\n"

    block = "".join(map(read, range(10_000)))
    blocks = 10**9 // len(block) + 1
    with path.open("w") as file:
        file.writelines(block for _ in range(blocks))
    return blocks * 10_000


def build_native_fastq() -> Path:
    target = REPO / os.environ.get("CARGO_TARGET_DIR", "target") / "guests"
    build = ["cargo", "build", "-q", "--locked", "--release", "-p", "fastq", "--example", "fastq-native"]
    subprocess.run([*build, "--target-dir", str(target)], cwd=REPO / "plugins", check=True)
    return target / "release/examples/fastq-native"


with project() as here:
    commands = {
        "none": task_beside_plugins(here, "none", "str", 0),
        "used": task_beside_plugins(here, "used", "lines", 0),
        "crowded": task_beside_plugins(here, "crowded", "lines", 100),
    }
    # What a file offers is remembered only once the file system's clock has moved on.
    time.sleep(0.1)
    runs = here.medians(commands, 100, lambda printed: "21" in printed)
    calls = {name: task_with_many_calls(here, name) for name in ("File", "lines")}
    lists = here.medians(calls, 10, has_every_item)
    heading("Plugins")
    report("A call in a fresh instance", (lists["lines"] - lists["File"]) / CALLS * 1e6, " µs", at_most=100)
    report("A used plugin adds to a run", (runs["used"] - runs["none"]) * 1000, " ms", at_most=3)
    report("100 unused plugins add", (runs["crowded"] - runs["used"]) * 1000, " ms", at_most=5)

    reads = write_fastq(here.folder / "reads.fastq")
    # One prints JSON, and the other Rust's debug form.
    counts = re.compile(rf'reads"?: {reads}, "?bases"?: {reads * 150},')
    sandboxed: Command = [STEVO, "plugin", "call", EXAMPLES / "fastq.wasm", "reads.fastq"]
    native: Command = [build_native_fastq(), "reads.fastq"]
    fastq = here.medians({"native": native, "plugin": sandboxed}, 5, lambda out: bool(counts.search(out)))
    report("1 GB of FASTQ, natively", fastq["native"], " s")
    report("1 GB of FASTQ, as a plugin", fastq["plugin"], " s")
    report("Its speed against native", 100 * fastq["native"] / fastq["plugin"], "%", at_least=50)
    report("Its peak memory", here.cost(sandboxed).peak_megabytes, " MB", at_most=64)
