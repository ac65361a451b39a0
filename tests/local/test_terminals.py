import asyncio
import hashlib
import os
import random

import aiohttp

from server import WAIT_MAX, PING, PONG, ServerTest, read_reply, until

HELD_BACK = ('p=$(pgrep -x seq) && a=$(grep wchar /proc/$p/io) && sleep 1 && '
             'test "$a" = "$(grep wchar /proc/$p/io)"')


class Terminals(ServerTest):
    async def test_size_directory_and_variables(self):
        socket = await self.terminal("stty size; pwd; echo $A $TERM; exit 3",
                                     cols=120, rows=30, cwd="/tmp", env={"A": "b"})
        self.assertEqual(await self.finish(socket),
                         (b"30 120\r\n/tmp\r\nb screen-256color\r\n", 3, 1000))

    async def test_login_shell_has_a_prompt_and_keeps_path(self):
        socket = await self.terminal(env={"PATH": "/mine:/usr/bin"})
        await self.expect(socket, b"user@demo:/workspace$ ")
        await socket.send_json({"type": "resize", "cols": 132, "rows": 43})
        await socket.send_json({"type": "unheard of"})
        await socket.send_bytes(b"stty size; echo $PATH; kill -9 $$\n")
        output, exit_code, _ = await self.finish(socket)
        self.assertIn(b"43 132\r\n/mine:/usr/bin\r\n", output)
        self.assertEqual(exit_code, 137)

    async def test_job_control_survives_a_pause(self):
        socket = await self.terminal()
        await socket.send_bytes(b"sleep 777\n")
        await self.until_true("pgrep -x sleep")
        await socket.send_bytes(b"\x1a")
        await self.expect(socket, b"Stopped")
        await socket.send_bytes(b"tr a-z A-Z\n")
        await self.until_true("pgrep -x tr")
        for _ in range(20):
            await self.call("POST", self.demo + "/pause")
            await self.call("POST", self.demo + "/resume")
        await socket.send_bytes(b"still here\n")
        self.assertNotIn(b"Stopped", await self.expect(socket, b"STILL HERE"))
        self.assertEqual(await self.shell("ps -o state= -C sleep"), "T\n")
        await socket.send_bytes(b"\x03")
        await self.until_true("! pgrep -x tr")

    async def test_slow_reader_gets_every_byte(self):
        socket = await self.terminal("seq 2000000; exit")
        await self.until_true(HELD_BACK)
        output, exit_code, close_code = await self.finish(socket)
        self.assertTrue(output == b"".join(b"%d\r\n" % n for n in range(1, 2000001)))
        self.assertEqual((exit_code, close_code), (0, 1000))

    async def test_last_output_is_never_lost(self):
        for _ in range(50):
            self.assertEqual(await self.finish(await self.terminal("printf %3000s x")),
                             (b" " * 2999 + b"x", 0, 1000))

    async def test_exit_is_reported_despite_a_flooding_child(self):
        socket = await self.terminal("trap '' HUP; yes & sleep 0.1; exit 5")
        self.assertEqual((await self.finish(socket))[1:], (5, 1000))

    async def test_paste_to_a_slow_reader(self):
        paste = random.Random(1).randbytes(1 << 20)
        for frame in 4096, len(paste):
            socket = await self.terminal(
                f"stty raw -echo; echo ready; sleep 0.5; head -c {len(paste)} | sha256sum")
            await self.expect(socket, b"ready")
            for start in range(0, len(paste), frame):
                await socket.send_bytes(paste[start:start + frame])
            self.assertIn(hashlib.sha256(paste).hexdigest().encode(),
                          (await self.finish(socket))[0])

    async def test_unread_input_holds_the_client_back(self):
        session = await self.new_session("stty raw -echo; echo ready; exec sleep 777")
        socket = await self.connect(session)
        await self.expect(socket, b"ready")
        with self.assertRaises(TimeoutError):
            for _ in range(2000):
                await asyncio.wait_for(socket.send_bytes(bytes(1 << 16)), 2)
        await self.call("DELETE", f"{self.demo}/terminal/{session['session_id']}")
        await self.until_true("! pgrep -x sleep")

    async def test_oversized_message_closes_the_terminal(self):
        socket = await self.terminal("sleep 777")
        await self.until_true("pgrep -x sleep")
        await socket.send_bytes(bytes((2 << 20) + 1))
        self.assertEqual(await self.finish(socket), (b"", None, 1009))
        await self.until_true("! pgrep -x sleep")

    async def test_ping_is_answered(self):
        socket = await self.connect(await self.new_session("sleep 777"), autoping=False)
        await socket.ping(b"there?")
        message = await socket.receive(WAIT_MAX)
        self.assertEqual((message.type, message.data), (aiohttp.WSMsgType.PONG, b"there?"))

    async def test_unread_pongs_hold_the_client_back(self):
        _, writer = await self.dial()
        writer.write(self.handshake(await self.new_session("sleep 777")))
        with self.assertRaises(TimeoutError):
            for _ in range(1000):
                writer.write((b"\x89\xfd" + bytes(4 + 125)) * 1000)
                await asyncio.wait_for(writer.drain(), 2)
        writer.transport.abort()
        await self.until_true("! pgrep -x sleep")

    async def test_ping_sent_with_the_handshake_is_answered(self):
        session = await self.new_session("sleep 777")
        reader, writer = await self.dial()
        writer.write(self.handshake(session, "other"))
        self.assertEqual((await read_reply(reader))[0], 400)
        reader, writer = await self.dial()
        writer.write(self.handshake(session) + PING)
        self.assertEqual((await read_reply(reader))[0], 101)
        self.assertEqual(await asyncio.wait_for(reader.readexactly(len(PONG)), WAIT_MAX), PONG)

    async def test_client_that_leaves_behind_unread_input_is_noticed(self):
        reader, writer = await self.dial()
        session = await self.new_session("stty raw -echo; echo ready; exec sleep 777")
        writer.write(self.handshake(session))
        await asyncio.wait_for(reader.readuntil(b"ready"), WAIT_MAX)
        await self.until_true("pgrep -x sleep")
        writer.write(b"\x82\xfe\xff\xff" + bytes(4 + 0xffff))
        writer.close()
        await self.until_true("! pgrep -x sleep")

    async def test_delete_ends_even_a_shell_that_ignores_hangups(self):
        session = await self.new_session("trap '' HUP; echo ready; exec sleep 777")
        socket = await self.connect(session)
        await self.expect(socket, b"ready\r\n")
        path = f"{self.demo}/terminal/{session['session_id']}"
        await self.call("DELETE", path)
        self.assertEqual(await self.finish(socket), (b"", None, 1000))
        await self.refused(404, "NOT_FOUND", "DELETE", path)
        await self.until_true("! pgrep -x sleep")

    async def test_stop_closes_without_a_status(self):
        socket = await self.terminal("sleep 777")
        await self.call("POST", self.demo + "/stop")
        self.assertEqual(await self.finish(socket), (b"", None, 4009))
        await self.refused(409, "SANDBOX_NOT_RUNNING", "POST", self.demo + "/terminal")

    async def test_refusals(self):
        path = self.demo + "/terminal"
        await self.refused(422, "VALIDATION_ERROR", "POST", path, {"command": "/no/such"})
        await self.refused(400, "INVALID_PATH", "POST", path, {"cwd": "/no/such"})
        session = await self.new_session()
        first = await self.connect(session)
        await self.expect(first, b"$ ")
        for token, status in ("wrong", 401), (None, 409):
            with self.assertRaises(aiohttp.WSServerHandshakeError) as caught:
                await self.connect(session, token)
            self.assertEqual(caught.exception.status, status)

    async def test_nothing_is_left_however_they_end(self):
        def descriptors():
            return len(os.listdir(f"/proc/{self.server.pid}/fd"))

        await self.shell("true")
        before = descriptors()
        for _ in range(20):
            await (await self.terminal("sleep 777")).close()
            unconnected = await self.new_session("sleep 777")
            await self.call("DELETE", f"{self.demo}/terminal/{unconnected['session_id']}")
        await self.until_true("! pgrep -x sleep")

        async def flat():
            return descriptors() <= before
        await until(flat)
