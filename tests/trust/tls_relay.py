"""tls_relay.py FOLDER SOCKET: serves an engine's socket over TLS on loopback until stdin closes.

It writes a client's certificates to FOLDER, as Docker names them, and prints its port.
"""

import asyncio
import os
import ssl
import subprocess
import sys


def certify(key, certificate, *options):
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "1",
    ]
    names = ["-subj", f"/CN={certificate}", "-keyout", key, "-out", certificate]
    subprocess.run([*command, *names, *options], check=True, capture_output=True)


async def pump(reader, writer):
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


async def relay(from_client, to_client):
    from_engine, to_engine = await asyncio.open_unix_connection(sys.argv[2])
    await asyncio.gather(pump(from_client, to_engine), pump(from_engine, to_client), return_exceptions=True)


async def main():
    os.chdir(sys.argv[1])
    certify("ca-key.pem", "ca.pem")
    leaf = ["-addext", "basicConstraints=critical,CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    certify("key.pem", "cert.pem", "-CA", "ca.pem", "-CAkey", "ca-key.pem", *leaf)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    context.load_cert_chain("cert.pem", "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
