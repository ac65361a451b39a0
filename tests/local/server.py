"""Runs a real miosafs-local for each test, and talks to it with aiohttp."""
import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from subprocess import PIPE
from urllib.parse import urlsplit

import aiohttp

WAIT_MAX = 60
SKIPPED = 77
ORDINARY_ID = 54321
PING, PONG = b"\x89\x82\0\0\0\0hi", b"\x8a\x02hi"

# RUN_AS=ordinary lets root repeat the tests as another user; anyone else has only themselves.
AS_USER = {}
if os.environ.get("RUN_AS") == "ordinary":
    if os.geteuid() != 0:
        sys.exit(SKIPPED)
    AS_USER = {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": []}


async def until(condition):
    async with asyncio.timeout(WAIT_MAX):
        while not await condition():
            await asyncio.sleep(0.02)


async def read_reply(reader):
    """The status and the body of the next reply on a bare connection."""
    async with asyncio.timeout(WAIT_MAX):
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        return int(head.split()[1]), await reader.readexactly(int(length[1]) if length else 0)


def host_processes(word):
    """The state letter of each process on the host that has `word` among its arguments."""
    states = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if word.encode() in (process / "cmdline").read_bytes().split(b"\0"):
                states.append((process / "stat").read_text().rpartition(") ")[2][0])
        except OSError:
            continue
    return states


class ServerTest(unittest.IsolatedAsyncioTestCase):
    state_name = "state dir"

    def options(self):
        return []

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.home = Path(tempfile.mkdtemp(prefix="miosafs-local-"))
        self.addCleanup(shutil.rmtree, self.home)
        if AS_USER:
            os.chown(self.home, ORDINARY_ID, ORDINARY_ID)
        # A copy, as the build directory may be closed to the ordinary user.
        self.program = shutil.copy(os.environ["MIOSAFS_LOCAL"], self.home)
        self.state = self.home / self.state_name
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.addAsyncCleanup(self.http.close)
        await self.start()
        self.addAsyncCleanup(self.stop)
        self.demo = "/sandboxes/" + (await self.call("GET", "/sandboxes"))["data"][0]["id"]

    async def launch(self, state=None, **variables):
        return await asyncio.create_subprocess_exec(
            self.program, "--state-dir", state or self.state, *self.options(),
            stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables, **AS_USER)

    async def start(self, **variables):
        self.server = await self.launch(**variables)
        line = await self.server.stdout.readline()
        if not line:
            self.fail(await self.server.stderr.read())
        self.url, self.key = line.decode().split()

    async def stop(self):
        """Also where a sanitizer's findings fail the test."""
        if self.server.returncode is None:
            self.server.stdin.close()
            self.assertEqual((await self.server.stderr.read()).decode(), "")
            self.assertEqual(await self.server.wait(), 0)

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": "Bearer " + self.key, **(headers or {})}
        return self.http.request(method, self.url + path, headers=headers, **options)

    async def call(self, method, path, body=None, status=200, **options):
        async with self.request(method, path, json=body, **options) as reply:
            self.assertEqual(reply.status, status, await reply.text())
            self.assertIn("x-request-id", reply.headers)
            return await reply.json()

    async def refused(self, status, code, method, path, body=None, **options):
        reply = await self.call(method, path, body, status, **options)
        self.assertEqual(reply["error"]["code"], code)

    async def create(self, **fields):
        return "/sandboxes/" + (await self.call("POST", "/sandboxes", fields, 201))["id"]

    async def state_of(self, sandbox):
        return (await self.call("GET", sandbox))["state"]

    async def execute(self, command, sandbox=None, **fields):
        path = (sandbox or self.demo) + "/exec"
        return (await self.call("POST", path, {"command": command, **fields}))["data"]

    async def shell(self, command, sandbox=None):
        result = await self.execute(command, sandbox)
        self.assertEqual(result["exit_code"], 0, result)
        return result["stdout"]

    async def until_true(self, command):
        async def succeeds():
            return (await self.execute(command))["exit_code"] == 0
        await until(succeeds)

    async def start_sleeper(self, sandbox=None):
        """Leaves a background process, and returns the argument that marks it."""
        mark = f"9999.{int.from_bytes(os.urandom(6))}"
        await self.shell(f"setsid sleep {mark} &", sandbox)
        await self.until_states(mark, ["S"])
        return mark

    async def until_states(self, mark, states):
        async def reached():
            return host_processes(mark) == states
        await until(reached)

    def peak_memory(self):
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    async def dial(self):
        """A bare connection, for what aiohttp would not send."""
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(self.url).port)
        self.addCleanup(writer.close)
        return reader, writer

    def head(self, method, path, *headers, key=None, version="HTTP/1.1"):
        return "\r\n".join([f"{method} /api/v1{path} {version}", "Host: local",
                            f"Authorization: Bearer {key or self.key}", *headers, "", ""]).encode()

    def handshake(self, session, protocol="miosa-terminal-v1"):
        return self.head(
            "GET", session["ws_url"].partition("/api/v1")[2], "Connection: Upgrade",
            "Upgrade: websocket", "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==",
            f"Sec-WebSocket-Protocol: {protocol}", key=session["stream_auth"])

    async def new_session(self, script=None, **fields):
        if script:
            fields.update(command="/bin/sh", args=["-c", script])
        return await self.call("POST", self.demo + "/terminal", fields, 201)

    async def connect(self, session, token=None, **options):
        return await self.http.ws_connect(
            session["ws_url"], protocols=["miosa-terminal-v1"],
            headers={"Authorization": "Bearer " + (token or session["stream_auth"])}, **options)

    async def terminal(self, script=None, **fields):
        return await self.connect(await self.new_session(script, **fields))

    async def expect(self, socket, wanted):
        seen = b""
        while wanted not in seen:
            seen += await socket.receive_bytes(timeout=WAIT_MAX)
        return seen

    async def finish(self, socket):
        """All remaining output, the exit code (None without an exit frame) and the close code."""
        output, exit_code = bytearray(), None
        while (message := await socket.receive(WAIT_MAX)).type != aiohttp.WSMsgType.CLOSE:
            self.assertIsNone(exit_code, "the exit frame must be the last")
            if message.type == aiohttp.WSMsgType.TEXT:
                exit_code = json.loads(message.data)["exit_code"]
            else:
                output += message.data
        return bytes(output), exit_code, message.data
