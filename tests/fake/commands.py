"""exec and exec/stream. A command goes on when its client leaves."""
import asyncio
import codecs
import contextlib
import json
import os
import signal
import subprocess

from aiohttp import web

import descriptors
import link
from replies import Refusal, common_headers, object_reply
from service import SANDBOX, service_of, woken_sandbox_of

routes = web.RouteTableDef()
SHORT_COMMAND_LIMIT = 4096
ARGUMENT_LIMIT = 128 * 1024 - 1  # Linux's, for one argument
BUFFERED_LIMIT = 10 * 1000 * 1000
TIMED_OUT = {"exit_code": -1, "timed_out": True}


def _admit(request):
    command = request["json"].get("command")
    if not isinstance(command, str) or not command or "\0" in command:
        raise Refusal(400, "MISSING_PARAM", "command is required")
    timeout = request["json"].get("timeout", 30)
    if not isinstance(timeout, int) or not 1 <= timeout <= 86400:
        raise Refusal(422, "TIMEOUT_TOO_LONG", "timeout must be from 1 to 86400")
    sandbox = woken_sandbox_of(request)
    limit = ARGUMENT_LIMIT if sandbox.fields["runtime"] in ("firecracker", "local") \
        else SHORT_COMMAND_LIMIT
    if len(command.encode()) > limit:
        raise Refusal(502, "AGENT_UNAVAILABLE", "the guest agent did not answer")
    return sandbox


async def _pump(name, descriptor, exited, emit):
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async for chunk in descriptors.chunks(descriptor, exited):
        await emit(name, decoder.decode(chunk))
    await emit(name, decoder.decode(b"", final=True))


async def _run(request, sandbox, emit):
    """Gives the output to `emit(stream, text)`, and returns the fields that tell the end."""
    body = request["json"]
    (out, guest_out), (err, guest_err) = os.pipe(), os.pipe()
    process = await sandbox.guest.spawn(["/bin/sh", "-c", body["command"]], body.get("env") or {},
                                        body.get("cwd"), subprocess.DEVNULL, guest_out, guest_err)
    os.close(guest_out)
    os.close(guest_err)
    exited = asyncio.create_task(process.wait())
    ends_at = exited if service_of(request).dialect.exec_ends == "exit" else None
    try:
        await asyncio.wait_for(
            asyncio.gather(_pump("stdout", out, ends_at, emit), _pump("stderr", err, ends_at, emit),
                           asyncio.shield(exited)), body.get("timeout", 30))
    except asyncio.TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return TIMED_OUT
    finally:
        os.close(out)
        os.close(err)
    return {"exit_code": exit_code(process)}


def exit_code(process):
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


@routes.post(SANDBOX + "/exec", name="exec")
async def run_buffered(request):
    output = {"stdout": "", "stderr": ""}

    async def collect(name, text):
        output[name] += text[:BUFFERED_LIMIT - len(output[name])]

    end = await _run(request, _admit(request), collect)
    if end is TIMED_OUT and service_of(request).dialect.exec_timeout == "504":
        raise Refusal(504, "EXEC_TIMEOUT", "the command timed out")
    return object_reply(request, {**output, **end})


class EventStream:
    """Server-sent events; gathered instead of sent when a fault is to spoil the reply."""

    def __init__(self, request):
        self.request = request
        self.shape = service_of(request).dialect.stream
        self.partial = {"stdout": "", "stderr": ""}
        self.unseen = []
        self.sent = 0
        self.lock = asyncio.Lock()
        self.response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", **common_headers(request)})

    async def write(self, text):
        if self.request.get("unseen"):
            self.unseen.append(text)
            return
        await service_of(self.request).link.passing.wait()
        async with self.lock:
            with contextlib.suppress(ConnectionError):
                await self.response.prepare(self.request)
                await self.response.write(text.encode())

    async def event(self, name, fields):
        if self.sent == self.request.get("cut_after"):
            link.reset(self.request.transport)
        self.sent += 1
        await self.write(f"event: {name}\ndata: {json.dumps(fields)}\n\n")

    async def output(self, name, text):
        if self.shape == "lines":
            *lines, self.partial[name] = (self.partial[name] + text).split("\n")
            for line in lines:
                await self.event(name, {"line": line})
        elif text:
            await self.event(name, {"data" if self.shape == "chunks" else "line": text})

    async def finish(self, end):
        for name, rest in self.partial.items():
            if rest:
                await self.event(name, {"line": rest})
        await self.event("exit", end)
        if self.request.get("unseen"):
            return web.Response(text="".join(self.unseen), content_type="text/event-stream")
        return self.response


@routes.post(SANDBOX + "/exec/stream", name="stream")
async def run_streamed(request):
    if "*/*" not in request.headers.get("Accept", "*/*"):
        raise Refusal(406, "NOT_ACCEPTABLE", "not acceptable")
    sandbox, stream = _admit(request), EventStream(request)
    await stream.write(": started\n\n")
    return await stream.finish(await _run(request, sandbox, stream.output))
