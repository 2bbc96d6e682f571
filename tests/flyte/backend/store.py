"""An object store that takes uploads at signed URLs. `s3://bucket/KEY` is the file FOLDER/store/KEY."""

import base64
import hashlib
import secrets
from pathlib import Path
from urllib.parse import quote, unquote

from web import Request, reply

BUCKET = "s3://bucket/"


class Store:
    def __init__(self, folder: Path, base: str) -> None:
        self.root, self.base, self.signed = folder / "store", base, {}

    def path(self, uri: str) -> Path:
        return self.root / unquote(uri.removeprefix(BUCKET))

    def sign(self, key: str, md5: bytes) -> str:
        signature = secrets.token_hex()
        self.signed[signature] = (key, base64.b64encode(md5).decode())
        return f"{self.base}/store/{quote(key)}?signature={signature}"

    async def put(self, request: Request, send) -> None:
        key, md5 = self.signed[request.query["signature"]]
        expected = {"content-md5": md5, "x-amz-meta-flytecontentmd5": md5}
        if not expected.items() <= request.headers.items() or "content-length" not in request.headers:
            return await reply(send, 403, b"<Code>SignatureDoesNotMatch</Code>", "text/xml")
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.md5()
        with path.open("wb") as file:
            async for chunk in request.chunks():
                digest.update(chunk)
                file.write(chunk)
        if base64.b64encode(digest.digest()).decode() != md5:
            return await reply(send, 400, b"<Code>BadDigest</Code>", "text/xml")
        await reply(send, 200, b"")
