"""Runs a raw-container task as a process, with a cluster's rules for inputs, templates and outputs."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

from flyteidl2.core import literals_pb2, types_pb2
from flyteidl2.task import common_pb2
from store import BUCKET, Store

OUTPUT_BYTES = 1024


def text_of(literal) -> str:
    if literal.scalar.HasField("blob"):
        return literal.scalar.blob.uri
    primitive = literal.scalar.primitive
    value = getattr(primitive, primitive.WhichOneof("value"))
    return str(value).lower() if isinstance(value, bool) else str(value)


def download(store: Store, literal, path: Path) -> None:
    if literal.HasField("collection"):
        path.mkdir()
        for index, item in enumerate(literal.collection.literals):
            download(store, item, path / str(index))
    elif literal.scalar.HasField("union"):
        download(store, literal.scalar.union.value, path)
    elif literal.scalar.HasField("none_type"):
        path.write_text("null")
    elif not literal.scalar.HasField("blob"):
        path.write_text(text_of(literal))
    elif literal.scalar.blob.metadata.type.dimensionality == types_pb2.BlobType.SINGLE:
        shutil.copy(store.path(text_of(literal)), path)
    elif store.path(text_of(literal)).exists():
        shutil.copytree(store.path(text_of(literal)), path)


def upload(store: Store, path: Path, declared, key: str):
    literal = literals_pb2.Literal()
    if declared.HasField("blob"):
        literal.scalar.blob.uri = BUCKET + key
        literal.scalar.blob.metadata.type.dimensionality = int(path.is_dir())
        store.path(key).parent.mkdir(parents=True, exist_ok=True)
        path.rename(store.path(key))
        return literal
    if path.stat().st_size > OUTPUT_BYTES:
        raise ValueError("too large")
    field, parse = {
        types_pb2.INTEGER: ("integer", int),
        types_pb2.FLOAT: ("float_value", float),
        types_pb2.STRING: ("string_value", str),
        types_pb2.BOOLEAN: ("boolean", lambda text: bool(["false", "true"].index(text))),
    }[declared.simple]
    setattr(literal.scalar.primitive, field, parse(path.read_text().strip(" \t\n")))
    return literal


class Pod:
    def __init__(self, store: Store, template, folder: Path) -> None:
        self.store, self.template, self.folder, self.process = store, template, folder, None

    async def run(self, inputs, on_line) -> int:
        container, values = self.template.container, {it.name: it.value for it in inputs.literals}
        for side in ("in", "out"):
            (self.folder / side).mkdir(parents=True)
        for name, literal in values.items():
            download(self.store, literal, self.folder / "in" / name)

        def rendered(argument: str) -> str:
            argument = argument.replace(container.data_config.input_path, f"{self.folder}/in")
            argument = argument.replace(container.data_config.output_path, f"{self.folder}/out")
            return re.sub(r"(?i){{\s*[.$]inputs\.([^}\s]+)\s*}}", lambda it: text_of(values[it[1]]), argument)

        self.process = await asyncio.create_subprocess_exec(
            *map(rendered, [*container.command, *container.args]),
            env={"PATH": os.defpath} | {pair.key: pair.value for pair in container.env},
            cwd=self.folder.parent,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        async for line in self.process.stdout:
            on_line(line.decode())
        return await self.process.wait()

    def outputs(self, run: str):
        """None of them if one cannot be read: the backend then still reports success."""
        outputs = common_pb2.Outputs()
        try:
            for entry in reversed(self.template.interface.outputs.variables):
                literal = upload(
                    self.store, self.folder / "out" / entry.key, entry.value.type, f"{run}/{entry.key}"
                )
                outputs.literals.add(name=entry.key, value=literal)
        except (OSError, ValueError):
            outputs.Clear()
        return outputs

    def kill(self) -> None:
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
