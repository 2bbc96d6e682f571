"""A stand-in for a Flyte 2 backend, on Flyte's own stubs: `python backend FOLDER`.

It reads FOLDER/script.json, prints its ports as JSON, logs each call to FOLDER/calls.jsonl, and ends
when its stdin does. The script's keys, all optional:

  tasks          TaskSpecs, as protobuf JSON, that are registered from the start
  faults         for each method, what goes wrong with its first calls; the last repeats if it ends in `*`
  outputs        `task.Outputs`, as protobuf JSON, that every run gives
  ending         the phase in which every run ends
  upload_limit   the largest upload, in bytes
  data_server    whether data calls must go to a second port
  tls            whether it speaks TLS, with FOLDER/ca.pem, and wants a token
  token_uses     how many calls a token is good for
"""

import asyncio
import contextlib
import json
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from flyteidl2.auth.auth_service_connect import AuthMetadataServiceASGIApplication
from flyteidl2.cluster.service_connect import ClusterServiceASGIApplication
from flyteidl2.dataproxy.dataproxy_service_connect import DataProxyServiceASGIApplication
from flyteidl2.task.task_service_connect import TaskServiceASGIApplication
from flyteidl2.workflow.run_service_connect import RunServiceASGIApplication
from login import Login, make_certificates
from services import Backend
from web import Request, reply


class Front:
    """Routes requests, checks tokens, and makes the scripted faults."""

    def __init__(self, backend: Backend, login: Login) -> None:
        self.backend, self.login = backend, login
        apps = [
            TaskServiceASGIApplication(backend),
            RunServiceASGIApplication(backend),
            DataProxyServiceASGIApplication(backend),
            ClusterServiceASGIApplication(backend),
            AuthMetadataServiceASGIApplication(login),
        ]
        self.services = {app.path: app for app in apps}

    def next_fault(self, method: str) -> str:
        faults = self.backend.script.get("faults", {}).get(method) or [""]
        return faults[0].rstrip("*") if faults[0].endswith("*") else faults.pop(0)

    async def __call__(self, scope, receive, send) -> None:
        request = Request(scope, receive)
        service, _, method = request.path.rpartition("/")
        method = "PUT" if request.path.startswith("/store/") else method
        self.backend.log("http", method=method, headers=request.headers, port=scope["server"][1])
        fault = self.next_fault(method)
        if fault == "unavailable":
            return await reply(send, 503, {"code": "unavailable", "message": "down for repairs"})
        if fault in ("not_found", "already_exists"):
            return await reply(send, 404 if fault == "not_found" else 409, {"code": fault})
        if fault == "gateway":
            return await reply(send, 401, {"code": "UNAUTHENTICATED"})
        if fault == "garbage":
            return await reply(send, 200, b"\xff" * 9, request.headers["content-type"])
        if fault == "html":
            return await reply(send, 200, b"<html>", "text/html")
        if fault == "silent":
            return await asyncio.Event().wait()
        if fault == "slow":
            await asyncio.sleep(2)
        if method == "PUT":
            return await self.backend.store.put(request, send)
        if service == "/oauth":
            return await self.login.serve(method, request, send)
        if service not in self.services:
            return await reply(send, 404, b"", "text/plain")
        if self.backend.script.get("tls") and ".auth." not in service and not self.login.admits(request):
            said = f"cannot accept {request.headers.get('flyte-authorization')}"
            return await reply(send, 401, {"code": "unauthenticated", "message": said})
        if ".dataproxy." in service and scope["server"][1] != self.backend.data_port:
            return await reply(send, 400, {"code": "failed_precondition", "message": "ask SelectCluster"})
        await self.serve(self.services[service], fault, scope, receive, send)

    async def serve(self, app, fault: str, scope, receive, send) -> None:
        if fault == "lost":
            await app(scope, receive, lambda _: asyncio.sleep(0))
            return await reply(send, 502, b"", "text/plain")
        serving = None

        async def send_until_cut(event) -> None:
            await send(event)
            if fault == "cut" and event.get("body"):
                serving.cancel()

        serving = asyncio.create_task(app(scope, receive, send_until_cut))
        with contextlib.suppress(asyncio.CancelledError):
            await serving


async def tunnel(reader, writer, port: int) -> None:
    """An HTTP proxy that leads to this server, whatever host is asked for."""

    async def pump(source, target) -> None:
        with contextlib.closing(target):
            while data := await source.read(65536):
                target.write(data)
                await target.drain()

    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer), return_exceptions=True)


async def main(folder: Path) -> None:
    script = json.loads((folder / "script.json").read_text())
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    port, second_port, proxy_port = (each.getsockname()[1] for each in sockets)
    for each in sockets:
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    base = f"{'https' if script.get('tls') else 'http'}://127.0.0.1:{port}"
    backend = Backend(folder, script, base, second_port if script.get("data_server") else port)
    tls = make_certificates(folder) if script.get("tls") else {}
    front = Front(backend, Login(backend, base))
    config = uvicorn.Config(front, lifespan="off", log_level="critical", interface="asgi3", ws="none", **tls)

    def end_with_stdin() -> None:
        sys.stdin.read()
        backend.abort_all()
        os._exit(0)

    threading.Thread(target=end_with_stdin, daemon=True).start()
    async with await asyncio.start_server(lambda *ends: tunnel(*ends, port), sock=sockets.pop()):
        print(json.dumps({"port": port, "proxy_port": proxy_port}), flush=True)
        await uvicorn.Server(config).serve(sockets)


asyncio.run(main(Path(sys.argv[1]).absolute()))
