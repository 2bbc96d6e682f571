"""Tasks, runs and data, with the checks and the quirks of Flyte's open-source backend."""

import asyncio
import base64
import json
import re
import secrets
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from flyteidl2.cluster import payload_pb2 as cluster
from flyteidl2.cluster.service_connect import ClusterService
from flyteidl2.common import phase_pb2 as phase
from flyteidl2.dataproxy import dataproxy_service_pb2 as data
from flyteidl2.dataproxy.dataproxy_service_connect import DataProxyService
from flyteidl2.task import common_pb2, task_definition_pb2
from flyteidl2.task import task_service_pb2 as tasks
from flyteidl2.task.task_service_connect import TaskService
from flyteidl2.workflow import run_definition_pb2
from flyteidl2.workflow import run_service_pb2 as runs
from flyteidl2.workflow.run_service_connect import RunService
from google.protobuf.json_format import MessageToDict, ParseDict
from pod import Pod
from store import BUCKET, Store

POLL_SECONDS = 0.02


def require(condition, message: str) -> None:
    if not condition:
        raise ConnectError(Code.INVALID_ARGUMENT, message)


def key_of(task_id) -> tuple[str, ...]:
    return (task_id.project, task_id.domain, task_id.name, task_id.version)


class Run:
    def __init__(self, name: str, spec, inputs) -> None:
        self.name, self.spec, self.inputs, self.outputs = name, spec, inputs, common_pb2.Outputs()
        self.states, self.logs, self.pod, self.has_ended = [], {}, None, False
        self.enter("QUEUED", 1)

    def enter(self, name: str, attempt: int, **result) -> None:
        if not self.has_ended:
            status = {"phase": phase.ActionPhase.Value(f"ACTION_PHASE_{name}"), "attempts": attempt}
            self.states.append(run_definition_pb2.ActionDetails(status=status, task=self.spec, **result))
            self.has_ended = name not in ("QUEUED", "RUNNING")

    async def perform(self, backend: "Backend") -> None:
        template, script = self.spec.task_template, backend.script
        if template.type != "raw-container" or "outputs" in script or "ending" in script:
            # The task gives back its inputs.
            self.logs[1] = []
            self.outputs.literals.extend(self.inputs.literals)
            if "outputs" in script:
                self.outputs = ParseDict(script["outputs"], common_pb2.Outputs())
            return self.enter(script.get("ending", "SUCCEEDED"), 1)
        for attempt in range(1, template.metadata.retries.retries + 2):
            if self.has_ended:
                return
            self.enter("RUNNING", attempt)
            self.pod = Pod(backend.store, template, backend.folder / "pods" / f"{self.name}-{attempt}")
            code = await self.pod.run(self.inputs, self.logs.setdefault(attempt, []).append)
            if code == 0:
                self.outputs = self.pod.outputs(self.name)
                return self.enter("SUCCEEDED", attempt)
        self.enter("FAILED", attempt, error_info={"message": f"exit code {code}", "code": "Error"})

    def abort(self, reason: str) -> None:
        self.enter("ABORTED", 1, abort_info={"reason": reason})
        if self.pod:
            self.pod.kill()


class Backend(TaskService, RunService, DataProxyService, ClusterService):
    def __init__(self, folder: Path, script: dict, base: str, data_port: int) -> None:
        self.folder, self.script, self.data_port, self.store = folder, script, data_port, Store(folder, base)
        self.tasks, self.runs, self.inputs, self.work = {}, {}, {}, []
        self.calls = (folder / "calls.jsonl").open("a", buffering=1)
        for spec in script.get("tasks", []):
            spec = ParseDict(spec, task_definition_pb2.TaskSpec())
            self.tasks[key_of(spec.task_template.id)] = spec

    def log(self, call: str, request=None, **fields) -> None:
        self.calls.write(json.dumps({"call": call} | (MessageToDict(request) if request else fields)) + "\n")

    def abort_all(self) -> None:
        for run in list(self.runs.values()):
            run.abort("the server ended")

    async def deploy_task(self, request, ctx):
        self.log("DeployTask", request)
        require(all(key_of(request.task_id)), "the task's id is incomplete")
        require(key_of(request.task_id) == key_of(request.spec.task_template.id), "the two ids differ")
        for field, most in [("short_description", 255), ("long_description", 2048)]:
            if len(text := getattr(request.spec.documentation, field).encode()) > most:
                setattr(request.spec.documentation, field, text[:most].decode(errors="ignore"))
        # A version is overwritten, and keeps its place in time.
        self.tasks[key_of(request.task_id)] = request.spec
        return tasks.DeployTaskResponse()

    async def get_task_details(self, request, ctx):
        self.log("GetTaskDetails", request)
        if key_of(request.task_id) not in self.tasks:
            raise ConnectError(Code.NOT_FOUND, "task not found")
        return tasks.GetTaskDetailsResponse(
            details={"task_id": request.task_id, "spec": self.tasks[key_of(request.task_id)]}
        )

    async def list_tasks(self, request, ctx):
        self.log("ListTasks", request)
        page, project = request.request, request.project_id
        require(page.limit <= 200, "the limit is over 200")
        require(page.sort_by.key in ("", "created_at") and not page.sort_by.direction, "unknown order")
        require(all(it.field == "name" and not it.function for it in page.filters), "unknown filter")
        newest = {}
        for *scope, name, version in reversed(self.tasks):
            if scope == [project.name, project.domain] and all(name in it.values for it in page.filters):
                newest.setdefault(name, version)
        start = int(page.token or 0)
        end = start + (page.limit or 50)
        scope = {"project": project.name, "domain": project.domain}
        found = [
            {"task_id": scope | {"name": name, "version": it}} for name, it in list(newest.items())[start:end]
        ]
        return tasks.ListTasksResponse(tasks=found, token=str(end) if end < len(newest) else "")

    async def select_cluster(self, request, ctx):
        require(request.operation and request.WhichOneof("resource"), "say what it is for")
        endpoint = f"dns:///127.0.0.1:{self.data_port}" if self.script.get("data_server") else ""
        return cluster.SelectClusterResponse(cluster_endpoint=endpoint)

    async def create_upload_location(self, request, ctx):
        self.log("CreateUploadLocation", request)
        require(request.project and request.domain and len(request.content_md5) == 16, "incomplete request")
        require(request.expires_in.seconds <= 3600, "it expires too late")
        require(
            request.content_length <= self.script.get("upload_limit", 100 << 20), "the upload is too large"
        )
        # The name is read as part of a URL.
        key = unquote(
            urlsplit(f"{request.project}/{request.domain}/{request.filename_root}/{request.filename}").path
        )
        headers = {"x-amz-meta-flyteContentMD5": base64.b64encode(request.content_md5).decode()}
        url = self.store.sign(key, request.content_md5)
        uri = BUCKET + quote(key, safe="/;$&+,:=@")
        return data.CreateUploadLocationResponse(signed_url=url, native_url=uri, headers=headers)

    def spec_for(self, request):
        if request.HasField("task_spec"):
            return request.task_spec
        if key_of(request.task_id) not in self.tasks:
            raise ConnectError(Code.UNKNOWN, "task not found")
        return self.tasks[key_of(request.task_id)]

    async def upload_inputs(self, request, ctx):
        self.log("UploadInputs", request)
        declared = {entry.key for entry in self.spec_for(request).task_template.interface.inputs.variables}
        require(declared == {it.name for it in request.inputs.literals}, "no default is filled in here")
        uri = BUCKET + secrets.token_hex()
        self.inputs[uri] = request.inputs
        return data.UploadInputsResponse(offloaded_input_data={"uri": uri, "inputs_hash": "hash"})

    async def create_run(self, request, ctx):
        self.log("CreateRun", request)
        name = request.run_id.name or f"r{secrets.token_hex(8)}"
        require(re.fullmatch(r"[a-z]([-a-z0-9]{0,28}[a-z0-9])?", name), "the run's name is no DNS label")
        if name not in self.runs:
            self.log("started", name=name)
            self.runs[name] = Run(name, self.spec_for(request), self.inputs[request.offloaded_input_data.uri])
            self.work.append(asyncio.create_task(self.runs[name].perform(self)))
        project = request.run_id.project or request.project_id.name
        run_id = {
            "name": name,
            "project": project,
            "domain": request.run_id.domain or request.project_id.domain,
        }
        return runs.CreateRunResponse(run={"action": {"id": {"run": run_id, "name": "a0"}}})

    def run_of(self, action_id) -> Run:
        if action_id.name != "a0" or action_id.run.name not in self.runs:
            raise ConnectError(Code.NOT_FOUND, "run not found")
        return self.runs[action_id.run.name]

    async def watch_action_details(self, request, ctx):
        run = self.run_of(request.action_id)
        sent = len(run.states) - 1
        while not (run.has_ended and sent == len(run.states)):
            for state in run.states[sent:]:
                sent += 1
                if state.HasField("error_info"):
                    # The cause is an event of its own.
                    yield runs.WatchActionDetailsResponse(details={"status": state.status})
                yield runs.WatchActionDetailsResponse(details=state)
            await asyncio.sleep(POLL_SECONDS)

    async def tail_logs(self, request, ctx):
        run, sent = self.run_of(request.action_id), 0
        if request.attempt not in run.logs:
            raise ConnectError(Code.NOT_FOUND, "no logs yet")
        lines = run.logs[request.attempt]
        while sent < len(lines) or not (run.has_ended or request.attempt + 1 in run.logs):
            for line in lines[sent:]:
                # Lines come in pairs with one time.
                sent, stamped = sent + 1, {"message": line, "timestamp": {"seconds": 1 + sent // 2}}
                yield data.TailLogsResponse(logs=[{"lines": [stamped]}])
            await asyncio.sleep(POLL_SECONDS)

    async def get_action_data(self, request, ctx):
        run = self.run_of(request.action_id)
        return data.GetActionDataResponse(inputs=run.inputs, outputs=run.outputs)

    async def abort_run(self, request, ctx):
        if request.run_id.name not in self.runs:
            raise ConnectError(Code.NOT_FOUND, "run not found")
        self.log("aborted", name=request.run_id.name)
        self.runs[request.run_id.name].abort(request.reason)
        return runs.AbortRunResponse()
