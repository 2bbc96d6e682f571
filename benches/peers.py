"""One task, which doubles a number, written for stevo and for each peer."""

import json

from .harness import REPO, TOOLS, Command, Project, busybox_image, python_environment

TOOLBOX = REPO / "tests/fixtures/toolbox.wasm"

FLYTE_TASK = """
import asyncio, sys
import flyte
from flyte.extras import ContainerTask

double = ContainerTask(
    name="double",
    image={image!r},
    command=["sh", "-c", {script!r}],
    inputs={{"n": int}},
    outputs={{"twice": int}},
    cache="auto",
)
environment = flyte.TaskEnvironment.from_task("bench", double)

async def main(numbers):
    print(await asyncio.gather(*(double.execute(n=n) for n in numbers)))

if __name__ == "__main__":
    asyncio.run(main(map(int, sys.argv[1:])))
"""


def script(number: str, output: str = "/var/outputs/twice") -> str:
    return f"echo $(({number} * 2)) > {output}"


def stevo_task(project: Project, name: str, **settings: object) -> str:
    keys = {
        "image": busybox_image(),
        "command": ["sh", "-c", script("{{.inputs.n}}")],
        "inputs": {"n": "int"},
        "outputs": {"twice": "int"},
    }
    return project.task(name, **keys | settings)


def wasi_task(project: Project, name: str, **settings: object) -> str:
    """The same shape on the embedded engine: it reads one input file and writes one output."""
    command = ["toolbox", "copy", "/var/inputs/n", "{{.outputs.copy}}"]
    keys = {
        "image": {"wasm": TOOLBOX},
        "command": command,
        "inputs": {"n": "int"},
        "outputs": {"copy": "int"},
    }
    return project.task(name, **keys | settings)


def docker_run(number: str, *options: str) -> Command:
    """With no mounts, and its answer on stdout: less than stevo does."""
    return ["docker", "run", "--rm", *options, busybox_image(), "sh", "-c", script(number, "/dev/stdout")]


class Peers:
    """flyte-sdk, as the tests install it, and cwltool."""

    def __init__(self, project: Project) -> None:
        self.programs = TOOLS / "flyte/bin"
        self.project = project
        # Flyte keeps its local cache under the home folder.
        project.env |= {"HOME": str(project.folder), "TMPDIR": str(project.folder)}
        project.write("double.py", FLYTE_TASK.format(image=busybox_image(), script=script("{{.inputs.n}}")))

    def flyte_script(self, *numbers: int) -> Command:
        """Calls `execute`, the SDK's quickest way, which uses no cache."""
        return [self.programs / "python", "double.py", *map(str, numbers)]

    def flyte_run(self, number: int) -> Command:
        return [self.programs / "flyte", "run", "--local", "double.py", "double", "--n", str(number)]

    def cwltool(self, number: int) -> Command:
        read_twice = {"glob": "twice", "loadContents": True, "outputEval": "$(self[0].contents)"}
        tool = {
            "cwlVersion": "v1.2",
            "class": "CommandLineTool",
            "requirements": {"DockerRequirement": {"dockerImageId": busybox_image()}},
            "baseCommand": ["sh", "-c", script("$0", "twice")],
            "inputs": {"given": {"type": "int", "inputBinding": {}}},
            "outputs": {"twice": {"type": "string", "outputBinding": read_twice}},
        }
        self.project.write("double.cwl", json.dumps(tool))
        cwltool = python_environment("cwltool", "cwltool") / "cwltool"
        return [cwltool, "--quiet", "--disable-pull", "double.cwl", "--given", str(number)]
