"""Whole-file download and upload, streamed through the guest's private directories."""
import os
import shutil
import tempfile

from aiohttp import web

import link
from replies import Refusal, common_headers, object_reply
from service import SANDBOX, service_of, woken_sandbox_of

routes = web.RouteTableDef()
CHUNK = 1 << 18


def _host_path(sandbox, path):
    if not path or not path.startswith("/"):
        raise Refusal(400, "INVALID_PATH", "path must be absolute")
    resolved = sandbox.guest.host_path(path).resolve()
    if not any(resolved.is_relative_to(sandbox.guest.host_path(root))
               for root in ("/workspace", "/tmp")):
        raise Refusal(403, "FORBIDDEN_PATH", "path is outside the allowed roots")
    return resolved


@routes.get(SANDBOX + "/fs/download", name="download")
async def download(request):
    file = _host_path(woken_sandbox_of(request), request.query.get("path"))
    if not file.is_file():
        raise Refusal(404, "FILE_NOT_FOUND", "file not found")
    if not file.stat().st_mode & 0o444:
        raise Refusal(403, "PERMISSION_DENIED", "permission denied")
    if request.get("unseen"):
        return web.Response(body=file.read_bytes())
    response = web.StreamResponse(headers=common_headers(request))
    response.content_length = file.stat().st_size
    await response.prepare(request)
    with file.open("rb") as source:
        while chunk := source.read(request.get("cut_after") or CHUNK):
            await service_of(request).link.passing.wait()
            await response.write(chunk)
            if "cut_after" in request:
                link.reset(request.transport)
                break
    return response


async def _receive(request, part, spool):
    while chunk := await part.read_chunk(CHUNK):
        await service_of(request).link.passing.wait()
        spool.write(chunk)
        if spool.tell() > service_of(request).dialect.upload_limit:
            raise Refusal(413, "FILE_TOO_LARGE", "the file is too large")
        if spool.tell() >= request.get("cut_after", float("inf")):
            link.reset(request.transport)
            raise ConnectionResetError
    spool.flush()


@routes.post(SANDBOX + "/fs/upload", name="upload")
async def upload(request):
    sandbox, path, received = woken_sandbox_of(request), None, False
    with tempfile.NamedTemporaryFile(dir=service_of(request).directory) as spool:
        async for part in await request.multipart():
            if part.name == "path":
                path = os.fsdecode(bytes(await part.read()))
            elif part.name == "file":
                await _receive(request, part, spool)
                received = True
        if not received:
            raise Refusal(400, "MISSING_FILE", "file is required")
        file = _host_path(sandbox, path)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(spool.name, file)
        except OSError as error:
            raise Refusal(400, "INVALID_PATH", error.strerror)
        return object_reply(request, {"path": path, "size": spool.tell()})
