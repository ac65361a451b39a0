"""How requests and replies are framed, on connections that are used again."""
import asyncio
import random
from subprocess import PIPE

from server import WAIT_MAX, ServerTest, read_reply

CHUNKED = "Transfer-Encoding: chunked"


class Http(ServerTest):
    async def assert_last_reply(self, request, status):
        reader, writer = await self.dial()
        writer.write(request)
        self.assertEqual((await read_reply(reader))[0], status, request[:200])
        self.assertEqual(await asyncio.wait_for(reader.read(), WAIT_MAX), b"")

    async def test_curl_needs_one_connection_for_every_kind_of_request(self):
        content = random.Random(1).randbytes(3_000_000)
        (self.home / "sent").write_bytes(content)
        box = self.url + self.demo
        upload = ["-F", "path=/tmp/f", "-F", 'file=@sent;filename="a; name=b"', box + "/fs/upload"]
        words = []
        for output, *request in (["reply", *upload], ["reply", "-H", CHUNKED, *upload],
                                 ["received", box + "/fs/download?path=/tmp/f"],
                                 ["reply", "-d", '{"command": "seq 99999"}', box + "/exec/stream"],
                                 ["reply", "-d", "unread", box + "/none"],
                                 ["reply", "-XPOST", box + "/pause"], ["reply", box]):
            words += ["--next", "-sS", "--oauth2-bearer", self.key, "-o", output,
                      "-w", "%{http_code}:%{num_connects} ", *request]
        curl = await asyncio.create_subprocess_exec("curl", "-q", *words[1:], stdout=PIPE,
                                                    cwd=self.home, env={})
        self.assertEqual((await curl.communicate())[0].decode(),
                         "200:1 200:0 200:0 200:0 404:0 200:0 200:0 ")
        self.assertTrue((self.home / "received").read_bytes() == content)

    async def test_request_in_single_bytes(self):
        reader, writer = await self.dial()
        request = self.head("POST", self.demo + "/exec", CHUNKED)
        for byte in request + b'b\r\n{"command":\r\nA;x=y\r\n"echo ok"}\r\n0\r\nA: b\r\n\r\n':
            writer.write(bytes([byte]))
            await asyncio.sleep(0.001)
        self.assertIn(b'"stdout":"ok\\n"', (await read_reply(reader))[1])

    async def test_body_is_invited_only_if_it_is_wanted(self):
        waiting = "Expect: 100-continue", "Content-Length: 2"
        await self.assert_last_reply(self.head("POST", "/sandboxes", *waiting, key="wrong"), 401)
        reader, writer = await self.dial()
        writer.write(self.head("POST", "/sandboxes", *waiting))
        self.assertEqual((await read_reply(reader))[0], 100)
        writer.write(b"{}")
        self.assertEqual((await read_reply(reader))[0], 201)

    async def test_connection_ends_after_these(self):
        for request, status in (
                (self.head("GET", "/whoami", "Connection: close"), 200),
                (self.head("GET", "/whoami", version="HTTP/1.0"), 200),
                (self.head("GET", "/whoami") * 2, 200),
                (self.head("GET", "/whoami", "Upgrade: h2c"), 400),
                (self.head("GET", "/whoami?a=%zz", "Connection: close"), 400),
                (self.head("GET", "/whoami?a=" + "x" * 70_000), 414),
                (self.head("POST", "/sandboxes", "Content-Length: -1"), 400),
                (self.head("POST", "/sandboxes", "Content-Length: " + "9" * 30), 400),
                (self.head("POST", "/sandboxes", "Content-Length: 2", "content-length: 3"), 400),
                (self.head("POST", "/sandboxes", "Content-Length : 2") + b"{}", 400),
                (self.head("POST", "/sandboxes", "Content-Length: 2", CHUNKED), 400),
                (self.head("POST", "/sandboxes", CHUNKED) + b"zz\r\n" + bytes(1 << 20), 400)):
            await self.assert_last_reply(request, status)

    async def test_headers_past_their_limit_get_no_reply(self):
        headers = [f"X-{number}: " + "x" * 1000 for number in range(70)]
        await self.assert_last_reply(self.head("GET", "/whoami", "Connection: close",
                                               *headers[:60]), 200)
        reader, writer = await self.dial()
        writer.write(self.head("GET", "/whoami", *headers))
        self.assertEqual(await asyncio.wait_for(reader.read(), WAIT_MAX), b"")

    async def test_file_that_shrinks_ends_its_download(self):
        await self.shell("truncate -s 400M f")
        reader, writer = await self.dial()
        writer.write(self.head("GET", self.demo + "/fs/download?path=/workspace/f"))
        await reader.readuntil(b"\r\n\r\n")
        await self.shell(": >f")
        self.assertLess(len(await asyncio.wait_for(reader.read(), WAIT_MAX)), 400 << 20)
