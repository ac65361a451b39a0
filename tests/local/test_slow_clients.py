"""Nothing that a client with the key leaves waiting is cut off. One wait serves all kinds."""
import asyncio

from server import WAIT_MAX, PING, ServerTest, read_reply
from test_files import FORM, FORM_END, form_start

RELEASE = "until test -e go; do sleep 0.5; done; echo released"
FILE_BYTES = 50 << 20


class SlowClients(ServerTest):
    async def send(self, request):
        reader, writer = await self.dial()
        writer.write(request)
        return reader, writer

    async def test_only_a_stranger_is_cut_off(self):
        await self.shell(f"truncate -s {FILE_BYTES} big")
        whoami = self.head("GET", "/whoami")
        idle = await self.send(whoami)
        await read_reply(idle[0])
        command = asyncio.create_task(self.shell(RELEASE))
        stream = await self.request("POST", self.demo + "/exec/stream", json={"command": RELEASE})
        download = await self.send(self.head("GET", self.demo + "/fs/download?path=/workspace/big"))
        form = form_start(b"/tmp/f") + b"content" + FORM_END
        upload = await self.send(
            self.head("POST", self.demo + "/fs/upload", f"Content-Length: {len(form)}",
                      "Content-Type: " + FORM["Content-Type"]) + form[:-20])
        terminal = await self.terminal("read word; echo got $word")
        # Its output and its close frame fit in the server's socket, but not in the client's.
        ended = await self.send(self.handshake(await self.new_session("seq 100000")))

        strangers = [await self.send(start) for start in (b"", b"GET /", b"GET / HTTP/1.1\r\nHo")]
        for reader, _ in strangers:
            self.assertEqual(await asyncio.wait_for(reader.read(), WAIT_MAX), b"")

        idle[1].write(whoami)
        self.assertEqual((await read_reply(idle[0]))[0], 200)
        await self.shell("touch go")
        self.assertEqual(await command, "released\n")
        self.assertIn("released", await stream.text())
        self.assertEqual(len((await read_reply(download[0]))[1]), FILE_BYTES)
        upload[1].write(form[-20:])
        self.assertEqual(await read_reply(upload[0]), (200, b'{"data":{"size":7}}'))
        await terminal.send_bytes(b"it\n")
        await self.expect(terminal, b"got it")
        ended[1].write(PING)
        tail = b""
        while b'"exit_code":0}\x88\x02\x03\xe8' not in tail:
            piece = await asyncio.wait_for(ended[0].read(1 << 16), WAIT_MAX)
            self.assertTrue(piece)
            tail = tail[-32:] + piece
