"""One terminal's WebSocket, joined to a shell on a real PTY, an echo or a script."""
import asyncio
import contextlib
import json
import os
import socket
import termios
import time

from aiohttp import WSMsgType, web

import descriptors
import link
from commands import exit_code
from replies import common_headers
from service import service_of

SUBPROTOCOL = "miosa-terminal-v1"


class Session:
    def __init__(self, request, terminal):
        self.request, self.terminal = request, terminal
        self.transport = request.transport
        self.service = service_of(request)
        self.dialect = self.service.dialect
        self.master = None
        self.last_traffic = time.monotonic()
        self.sending = asyncio.Lock()
        self.socket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL], autoping=False, compress=False, max_msg_size=0)
        self.socket.headers.update(common_headers(request))
        # What tests may ask about, in this request's line of the log.
        self.seen = request["entry"]["socket"] = {"input": 0, "pings": 0, "sizes": []}

    async def upgrade(self, greeting):
        if not self.transport or self.transport.is_closing():
            raise ConnectionResetError
        if self.dialect.ws_subprotocol == "silent":
            self.request = self.request.clone(headers={
                name: value for name, value in self.request.headers.items()
                if name.lower() != "sec-websocket-protocol"})
        connection = self.transport.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        await self.socket.prepare(self.request)
        if greeting:
            await self.socket.send_bytes(os.fsencode(greeting))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

    async def refuse(self, code):
        await self.upgrade("")
        await self.socket.close(code=code)
        return self.socket

    async def send(self, method, payload):
        await self.service.link.passing.wait()
        async with self.sending:
            await method(payload)
        self.last_traffic = time.monotonic()

    async def run(self):
        await self.upgrade(self.dialect.greeting)
        jobs = [self.receive(), self.play()]
        if self.dialect.terminal == "shell":
            jobs.append(self.relay(await self.start_shell()))
        if self.dialect.idle_cut:
            jobs.append(self.cut_when_idle())
        tasks = [asyncio.create_task(job) for job in jobs]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.wait(tasks)
        if self.master is not None:
            os.close(self.master)
        if not self.dialect.pty_survives_close:
            self.service.terminals.pop(self.terminal.id, None)
        for task in done:
            # Each job returns the close code to send, if any.
            with contextlib.suppress(ConnectionError):
                if code := task.result():
                    await self.service.link.passing.wait()
                    await self.socket.close(code=code)
        return self.socket

    async def start_shell(self):
        asked, guest = self.terminal.asked, self.terminal.sandbox.guest
        argv = [asked.get("shell", "bash" if guest.has_bash() else "sh"), "-l"]
        if "command" in asked and self.dialect.terminal_command == "honoured":
            argv = [asked["command"], *asked.get("args", [])]
        env = {"TERM": "xterm-256color"}
        if self.dialect.terminal_env == "honoured":
            env.update(asked.get("env", {}))
        self.master, slave = os.openpty()
        os.set_blocking(self.master, False)
        self.resize(asked.get("cols", 80), asked.get("rows", 24))
        try:
            return await guest.spawn(["/usr/bin/setsid", "-c", *argv], env, asked.get("cwd"),
                                     slave, slave, slave)
        finally:
            os.close(slave)

    def resize(self, cols, rows):
        if self.master is not None:
            termios.tcsetwinsize(self.master, (rows, cols))

    async def relay(self, process):
        exited = asyncio.create_task(process.wait())
        async for chunk in descriptors.chunks(self.master, exited):
            await self.send(self.socket.send_bytes, chunk)
        await exited
        if self.dialect.exit_frame:
            await self.send(self.socket.send_json,
                            {"type": "exit", "exit_code": exit_code(process)})
        return 1000

    async def receive(self):
        async for message in self.socket:
            await self.service.link.passing.wait()
            self.last_traffic = time.monotonic()
            if message.type == WSMsgType.PING:
                self.seen["pings"] += 1
                if self.dialect.pongs:
                    await self.send(self.socket.pong, message.data)
            elif message.type == WSMsgType.TEXT:
                frame = json.loads(message.data)
                self.seen["sizes"].append(f"{frame['cols']} {frame['rows']}")
                self.resize(frame["cols"], frame["rows"])
            elif message.type == WSMsgType.BINARY:
                await self.take_input(message.data)

    async def take_input(self, data):
        self.seen["input"] += len(data)
        self.terminal.sandbox.activity += 1
        if self.master is not None:
            await descriptors.write_all(self.master, data)
        elif self.dialect.terminal == "echo":
            await self.send(self.socket.send_bytes, data)

    async def play(self):
        """Runs the steps of `fake frames`."""
        while True:
            kind, _, argument = (await self.terminal.steps.get()).partition(":")
            if kind == "close":
                return int(argument)
            if kind == "reset":
                return link.reset(self.transport)
            if kind == "leave":  # closes TCP, waiting for no answer, not even TLS's
                return self.transport.abort()
            await self.play_frame(kind, argument)

    async def play_frame(self, kind, argument):
        if kind == "raw":  # for fragments and broken framing
            self.transport.write(bytes.fromhex(argument))
        elif kind == "text":
            await self.send(self.socket.send_str, argument)
        elif kind == "ping":
            await self.send(self.socket.ping, b"")
        elif kind == "file":
            with open(argument, "rb") as file:
                await self.send(self.socket.send_bytes, file.read())
        else:
            decode = {"output": os.fsencode, "hex": bytes.fromhex}[kind]
            await self.send(self.socket.send_bytes, decode(argument))

    async def cut_when_idle(self):
        while (left := self.last_traffic + self.dialect.idle_cut - time.monotonic()) > 0:
            await asyncio.sleep(left)
        link.reset(self.transport)
