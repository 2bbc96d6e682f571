"""What `script` adds to `command`, and what a File's own name adds to its plain path."""

from .harness import STEVO, Command, busybox_image, heading, project, report

with project() as here:
    here.write("reads.fq", "ACGT\n" * 1_000_000)

    def run(name: str, **keys: object) -> Command:
        interface = {"inputs": {"f": "File"}, "outputs": {"bytes": "int"}}
        task = here.task(name, image=busybox_image(), network="none", **interface, **keys)
        return [STEVO, "run", task, "f=reads.fq"]

    plain, named = (
        f"stat -Lc %s {path} >/var/outputs/bytes" for path in ("/var/inputs/f", "{{.inputs.f | path}}")
    )
    commands = {
        "command": run("command", command=["sh", "-c", plain]),
        "named": run("named", command=["sh", "-c", named]),
        "script": run("script", script=plain),
    }
    times = here.medians(commands, 100, lambda printed: "5000000" in printed)
    heading("Scripts and names")
    report("A `command`, with no network", times["command"] * 1000, " ms")
    report("`script` adds", (times["script"] - times["command"]) * 1000, " ms", at_most=5)
    report("A File's own name adds", (times["named"] - times["command"]) * 1000, " ms", at_most=2)
