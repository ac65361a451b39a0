"""exec and exec/stream. A command goes on when its client leaves."""
import asyncio
import codecs
import contextlib
import json
import os
import subprocess

from aiohttp import web

import descriptors
import link
from replies import Refusal, common_headers, object_reply
from service import SANDBOX, service_of, woken_sandbox_of

routes = web.RouteTableDef()
SHORT_COMMAND_LIMIT = 4096
ARGUMENT_LIMIT = 128 * 1024 - 1  # Linux's, for one argument
CHUNK_KEYS = {"chunks": "data", "line_chunks": "line", "text": "text"}
BUFFERED_LIMIT = 10 * 1000 * 1000
TIMED_OUT = Refusal(504, "EXEC_TIMEOUT", "the command timed out")
TOO_MUCH_OUTPUT = Refusal(413, "EXEC_OUTPUT_LIMIT", "the command printed too much")
SANDBOX_LEFT = Refusal(502, "AGENT_UNAVAILABLE", "the guest went away")


def _admit(request):
    command = request["json"].get("command")
    if not isinstance(command, str) or not command or "\0" in command:
        raise Refusal(400, "MISSING_PARAM", "command is required")
    timeout = request["json"].get("timeout", 30)
    if not isinstance(timeout, int) or not 1 <= timeout <= 86400:
        raise Refusal(422, "TIMEOUT_TOO_LONG", "timeout must be from 1 to 86400")
    dialect = service_of(request).dialect
    if timeout > dialect.exec_timeout_limit:
        raise Refusal(400, "EXEC_TIMEOUT_UNSUPPORTED", "the timeout is too long for this runtime")
    sandbox = woken_sandbox_of(request)
    limit = ARGUMENT_LIMIT if sandbox.fields["runtime"] in ("firecracker", "local") \
        else SHORT_COMMAND_LIMIT
    if len(command.encode()) > limit:
        raise Refusal(502, "AGENT_UNAVAILABLE", "the guest agent did not answer")
    if sandbox.execs and dialect.exec_overlap == "busy":
        raise Refusal(409, "SANDBOX_BUSY", "another command is running")
    return sandbox


async def _pump(name, descriptor, exited, emit):
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async for chunk in descriptors.chunks(descriptor, exited):
        await emit(name, decoder.decode(chunk))
    await emit(name, decoder.decode(b"", final=True))


async def _run(request, sandbox, emit):
    """Gives the output to `emit(stream, text)`. Returns the exit code, or raises a Refusal."""
    body, dialect, printed = request["json"], service_of(request).dialect, 0

    async def emit_within_limit(name, text):
        nonlocal printed
        printed += len(text)
        if 0 < dialect.exec_output_limit < printed:
            raise TOO_MUCH_OUTPUT
        await emit(name, text)

    sandbox.execs += 1
    (out, guest_out), (err, guest_err) = os.pipe(), os.pipe()
    # Otherwise bubblewrap leads the group, and $$ in the list of survivors would spare no child.
    argv = ["/usr/bin/setsid"] * sandbox.guest.is_soma + ["/bin/sh", "-c", body["command"]]
    process = await sandbox.guest.spawn(argv, body.get("env") or {}, body.get("cwd"),
                                        subprocess.DEVNULL, guest_out, guest_err)
    os.close(guest_out)
    os.close(guest_err)
    exited = asyncio.create_task(process.wait())
    ends_at = exited if dialect.exec_ends == "exit" else None
    pumps = [asyncio.create_task(_pump(name, descriptor, ends_at, emit_within_limit))
             for name, descriptor in (("stdout", out), ("stderr", err))]
    try:
        await asyncio.wait_for(asyncio.gather(*pumps, asyncio.shield(exited)),
                               body.get("timeout", 30))
    except (asyncio.TimeoutError, Refusal) as end:
        sandbox.guest.processes.kill_command(process.pid)
        raise end if isinstance(end, Refusal) else TIMED_OUT
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)
        sandbox.guest.end_exec()
        sandbox.execs -= 1
        os.close(out)
        os.close(err)
    if sandbox.state in ("stopped", "destroyed"):
        raise SANDBOX_LEFT
    return exit_code(process)


def exit_code(process):
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


@routes.post(SANDBOX + "/exec", name="exec")
async def run_buffered(request):
    output = {"stdout": "", "stderr": ""}

    async def collect(name, text):
        output[name] += text[:BUFFERED_LIMIT - len(output[name])]

    try:
        end = {"exit_code": await _run(request, _admit(request), collect)}
    except Refusal as refusal:
        if refusal is not TIMED_OUT or service_of(request).dialect.exec_timeout == "504":
            raise
        end = {"exit_code": -1, "timed_out": True}
    return object_reply(request, {**output, **end})


class EventStream:
    """Server-sent events; gathered instead of sent where the dialect or a fault wants that."""

    def __init__(self, request):
        self.request = request
        self.shape = service_of(request).dialect.stream
        self.partial = {"stdout": "", "stderr": ""}
        self.errors = service_of(request).dialect.stream_errors
        self.gathers = request.get("unseen") or self.errors == "status"
        self.unseen = []
        self.sent = 0
        self.lock = asyncio.Lock()
        self.response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", **common_headers(request)})

    async def write(self, text):
        if self.gathers:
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
            await self.event(name, {CHUNK_KEYS[self.shape]: text})

    async def fail(self, refusal):
        error = {"error": {"code": refusal.code, "message": refusal.message}}
        if self.errors == "status":
            raise refusal
        if self.errors == "event":
            return await self.finish("error", error)
        if refusal is TIMED_OUT:
            return await self.finish("exit", {"exit_code": -1, "timed_out": True})
        return await self.finish("exit", {"exit_code": -2, **error})

    async def finish(self, last_event, fields):
        for name, rest in self.partial.items():
            if rest:
                await self.event(name, {"line": rest})
        await self.event(last_event, fields)
        if self.gathers:
            return web.Response(text="".join(self.unseen), content_type="text/event-stream")
        return self.response


@routes.post(SANDBOX + "/exec/stream", name="stream")
async def run_streamed(request):
    if "*/*" not in request.headers.get("Accept", "*/*"):
        raise Refusal(406, "NOT_ACCEPTABLE", "not acceptable")
    sandbox, stream = _admit(request), EventStream(request)
    await stream.write(": started\n\n")
    try:
        code = await _run(request, sandbox, stream.output)
    except Refusal as refusal:
        return await stream.fail(refusal)
    return await stream.finish("exit", {"exit_code": code})
