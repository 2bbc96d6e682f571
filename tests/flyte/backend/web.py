"""Plain HTTP over ASGI, for what is not a Connect call."""

import json
from urllib.parse import parse_qsl


class Request:
    def __init__(self, scope, receive) -> None:
        self.path, self.receive = scope["path"], receive
        self.headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        self.query = dict(parse_qsl(scope["query_string"].decode()))

    async def chunks(self):
        more = True
        while more:
            event = await self.receive()
            more = event.get("more_body", False)
            yield event.get("body", b"")

    async def form(self) -> dict[str, str]:
        return dict(parse_qsl(b"".join([chunk async for chunk in self.chunks()]).decode()))


async def reply(send, status: int, body, content_type: str = "application/json", **headers: str) -> None:
    pairs = [
        (name.encode(), value.encode()) for name, value in (headers | {"content-type": content_type}).items()
    ]
    await send({"type": "http.response.start", "status": status, "headers": pairs})
    await send(
        {"type": "http.response.body", "body": body if isinstance(body, bytes) else json.dumps(body).encode()}
    )
