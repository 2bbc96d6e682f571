"""Flyte's login metadata, an OAuth server, and a private CA."""

import base64
import datetime
import hashlib
import ipaddress
import secrets
import socket
from pathlib import Path
from urllib.parse import unquote_plus, urlencode

from flyteidl2.auth import auth_service_pb2 as auth
from flyteidl2.auth.auth_service_connect import AuthMetadataService
from web import Request, reply

ROBOT = ("robot", "open sesame+/%")
COMMAND_TOKEN = "token-from-command"


class Login(AuthMetadataService):
    def __init__(self, backend, base: str) -> None:
        self.backend, self.base = backend, base
        self.uses_left = {COMMAND_TOKEN: 1000}
        self.refresh_tokens, self.challenges, self.device_polls = set(), {}, 0

    async def get_o_auth2_metadata(self, request, ctx):
        return auth.GetOAuth2MetadataResponse(
            authorization_endpoint=f"{self.base}/oauth/authorize",
            token_endpoint=f"{self.base}/oauth/token",
            device_authorization_endpoint=f"{self.base}/oauth/device",
        )

    async def get_public_client_config(self, request, ctx):
        with socket.create_server(("127.0.0.1", 0)) as free:
            redirect = f"http://localhost:{free.getsockname()[1]}/callback"
        return auth.GetPublicClientConfigResponse(
            client_id="public",
            redirect_uri=redirect,
            scopes=["all", "offline"],
            audience="flyte",
            authorization_metadata_key="flyte-authorization",
        )

    def admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("flyte-authorization", "").partition(" ")
        self.uses_left[token] = self.uses_left.get(token, 0) - 1
        return scheme == "Bearer" and self.uses_left[token] >= 0

    async def serve(self, page: str, request: Request, send) -> None:
        if page == "authorize":
            query, code = request.query, secrets.token_hex()
            assert (query["client_id"], query["code_challenge_method"]) == ("public", "S256")
            self.challenges[code] = (query["code_challenge"], query["redirect_uri"])
            back = f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            return await reply(send, 302, b"", location=back)
        form = await request.form()
        if page == "device":
            offer = {"device_code": "device", "user_code": "WXYZ", "expires_in": 300, "interval": 1}
            return await reply(send, 200, offer | {"verification_uri": f"{self.base}/oauth/enter"})
        self.backend.log("token", **form)
        if refusal := self.refusal(form, request):
            return await reply(send, 400, {"error": refusal})
        access, refresh = f"token-{secrets.token_hex()}", f"token-{secrets.token_hex()}"
        self.uses_left[access] = self.backend.script.get("token_uses", 1000)
        self.refresh_tokens.add(refresh)
        grant = {"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": 3600}
        await reply(send, 200, grant)

    def refusal(self, form: dict[str, str], request: Request) -> str | None:
        match form["grant_type"].rpartition(":")[2]:
            case "client_credentials":
                pair = base64.b64decode(request.headers["authorization"].removeprefix("Basic ")).decode()
                return None if tuple(map(unquote_plus, pair.split(":"))) == ROBOT else "invalid_client"
            case "authorization_code":
                digest = hashlib.sha256(form["code_verifier"].encode()).digest()
                proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
                return None if self.challenges.pop(form["code"], None) == proof else "invalid_grant"
            case "refresh_token" if form["refresh_token"] in self.refresh_tokens:
                return self.refresh_tokens.remove(form["refresh_token"])
            case "device_code":
                self.device_polls += 1
                return "authorization_pending" if self.device_polls == 1 else None
        return "invalid_grant"


def make_certificates(folder: Path) -> dict[str, str]:
    """Writes `ca.pem`, and gives uvicorn's options for a certificate that it signs."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    now, day, pem = (
        datetime.datetime.now(datetime.UTC),
        datetime.timedelta(days=1),
        serialization.Encoding.PEM,
    )
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def signed(name: str, its_key, extension) -> bytes:
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "test CA"))
        serial = x509.random_serial_number()
        draft = x509.CertificateBuilder(issuer, subject, its_key.public_key(), serial, now - day, now + day)
        return draft.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256()).public_bytes(pem)

    names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("flyte.invalid")]
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "ca.pem").write_bytes(signed("test CA", ca_key, x509.BasicConstraints(True, None)))
    (folder / "server.pem").write_bytes(signed("server", key, x509.SubjectAlternativeName(names)) + private)
    return {"ssl_certfile": str(folder / "server.pem")}
