import asyncio
import hashlib
import random
from urllib.parse import quote

import aiohttp
from yarl import URL

from server import ServerTest

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
LONG_NAME = b"/".join([b"\xff" * 250] * 16)
LONGEST_NAME = b"/".join([b"\n" * 250] * 17)[:4095 - len("/workspace/")]
FORM_END = b"\r\n--edge--\r\n"


def form_start(path):
    return (b'--edge\r\nContent-Disposition: form-data; name="path"\r\n\r\n' + path +
            b'\r\n--edge\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n')


class Files(ServerTest):
    async def upload(self, path, content, status=200, end=FORM_END):
        await self.call("POST", self.demo + "/fs/upload", status=status, headers=FORM,
                        data=form_start(path) + content + end)

    def fetch(self, path):
        url = URL(f"{self.url}{self.demo}/fs/download?path={quote(path, safe='')}", encoded=True)
        return self.http.get(url, headers={"Authorization": "Bearer " + self.key})

    async def download(self, path, status=200):
        async with self.fetch(path) as reply:
            self.assertEqual(reply.status, status)
            return await reply.read()

    async def test_any_name_and_content(self):
        for name in (b"a/b/c", b"new\nline\r", b"\xff\xfe", b"a+b &c=%2F;#?", b"-" * 255, LONG_NAME,
                     b"a//..b/./.../c..", bytes(range(1, 256)), LONGEST_NAME):
            for content in b"", bytes(range(256)), b"\r\n--edg\r\n-":
                await self.upload(b"/workspace/" + name, content)
                self.assertEqual(await self.download(b"/workspace/" + name), content)

    async def test_form_made_by_another_program(self):
        form = aiohttp.FormData({"path": "/tmp/é"})
        form.add_field("file", b"content", filename="x")
        await self.call("POST", self.demo + "/fs/upload", data=form)
        self.assertEqual(await self.shell("cat /tmp/é"), "content")

    async def test_replacing_keeps_the_mode_and_wakes_the_sandbox(self):
        await self.shell("echo old >f; chmod 750 f")
        await self.call("POST", self.demo + "/stop")
        await self.upload(b"/workspace/f", b"new")
        self.assertEqual(await self.shell("stat -c '%a %U' f; cat f"), "750 user\nnew")

    async def test_unfinished_upload_changes_nothing(self):
        await self.shell("echo old >f")
        await self.upload(b"/workspace/f", b"new" * 1000, 400, end=b"")

        async def stalling():
            yield form_start(b"/workspace/f") + bytes(200_000)
            await asyncio.Event().wait()
        sending = asyncio.create_task(
            self.call("POST", self.demo + "/fs/upload", headers=FORM, data=stalling()))
        await self.until_true("test -s .upload-*")
        sending.cancel()
        await self.until_true('test "$(ls -A; cat f)" = "f\nold"')

    async def test_refusals(self):
        await self.shell("mkdir d; mkfifo pipe; truncate -s 501M huge")
        for path, status in ((b"/workspace/none", 404), (b"/workspace/d", 400), (b"", 400),
                             (b"/workspace/pipe", 400), (b"/workspace/huge", 413),
                             (b"/workspace/../etc/passwd", 400), (b"/workspace/a\0b", 400)):
            await self.download(path, status)
        for path in b"/workspace/d", b"/etc/x", b"/workspace/huge/x", b"/tmp/" + b"x" * 5000:
            await self.upload(path, b"x", 400)
        await self.refused(400, "INVALID_BODY", "POST", self.demo + "/fs/upload", {"path": "/tmp"})

    async def test_links_do_not_reach_the_host(self):
        secret = self.home / "secret"
        secret.write_text("mine")
        await self.shell(f"ln -s {self.home} out")
        await self.download(b"/workspace/out/secret", 404)
        await self.upload(b"/workspace/out/secret", b"theirs", 400)
        self.assertEqual(secret.read_text(), "mine")

    async def test_400_megabytes_in_bounded_memory(self):
        block = random.Random(1).randbytes(1_000_000)
        sent, received = hashlib.sha1(), hashlib.sha1()

        async def form():
            yield form_start(b"/workspace/big")
            for number in range(400):
                piece = block[number:] + block[:number]
                sent.update(piece)
                yield piece
            yield FORM_END
        before = self.peak_memory()
        await self.call("POST", self.demo + "/fs/upload", headers=FORM, data=form())
        async with self.fetch(b"/workspace/big") as reply:
            async for piece in reply.content.iter_any():
                received.update(piece)
        self.assertEqual(received.digest(), sent.digest())
        self.assertLess(self.peak_memory() - before, 16 << 20)
