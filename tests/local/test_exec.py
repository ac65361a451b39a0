import asyncio
import json

from server import ServerTest


async def events(reply):
    pending = b""
    async for chunk in reply.content.iter_any():
        *blocks, pending = (pending + chunk).split(b"\n\n")
        for block in blocks:
            if not block.startswith(b":"):
                name, data = block.split(b"\n")
                yield name.decode().removeprefix("event: "), json.loads(data[len("data: "):])


class Exec(ServerTest):
    def stream(self, command):
        return self.request("POST", self.demo + "/exec/stream", json={"command": command})

    async def test_streams_status_and_variables(self):
        result = await self.execute(
            'pwd; printf "%s\\0\\377" "$A"; echo oops >/dev/stderr; cat; exit 3', env={"A": "$x é"})
        self.assertEqual((result["stdout"], result["stderr"], result["exit_code"]),
                         ("/workspace\n$x é\0\ufffd", "oops\n", 3))

    async def test_signals_are_as_in_a_fresh_process(self):
        for name, code in ("INT", 130), ("HUP", 129), ("PIPE", 141), ("TERM", 143):
            self.assertEqual((await self.execute(f"kill -{name} $$"))["exit_code"], code)

    async def test_command_size(self):
        self.assertEqual(await self.shell("#" + "x" * 110_000 + "\necho ok"), "ok\n")
        path = self.demo + "/exec"
        await self.refused(422, "VALIDATION_ERROR", "POST", path, {"command": "x" * 140_000})
        await self.refused(413, "BODY_TOO_LARGE", "POST", path, data=b" " * 3_000_000)

    async def test_output_is_cut_at_its_limit_and_says_so(self):
        result = await self.execute("yes €€ | head -c 11000000")
        self.assertTrue(result["stdout_truncated"])
        self.assertAlmostEqual(len(result["stdout"].encode()), 10 << 20, delta=3)

    async def test_timeout_kills_the_group(self):
        result = await self.execute("echo began; sleep 777 & wait", timeout=1)
        self.assertEqual((result["stdout"], result["timed_out"], result["exit_code"]),
                         ("began\n", True, -1))
        await self.until_true("! pgrep -x sleep")

    async def test_background_child_may_go_on_writing(self):
        await self.shell("mkfifo go; (read _ <go; seq 200000 && touch survived) &")
        await self.shell("echo >go")
        await self.until_true("test -e survived")

    async def test_flooding_child_does_not_keep_the_exec_open(self):
        self.assertEqual(await self.shell("yes >&2 & echo over"), "over\n")

    async def test_stream_is_live_and_survives_a_disconnect(self):
        async with self.stream("mkfifo go; printf a; read _ <go; seq 200000 && touch end") as reply:
            self.assertEqual(await anext(events(reply)), ("stdout", {"data": "a"}))
            reply.close()
        await self.shell("echo >go")
        await self.until_true("test -e end")

    async def test_long_line_arrives_whole(self):
        async with self.stream("yes € | head -n 500000 | tr -d '\\n'; exit 4") as reply:
            *chunks, last = [event async for event in events(reply)]
        self.assertEqual("".join(data["data"] for _, data in chunks), "€" * 500000)
        self.assertEqual(last, ("exit", {"exit_code": 4, "timed_out": False}))

    async def test_unread_stream_holds_the_command_back(self):
        async with self.stream("exec yes"):
            await self.until_true("p=$(pgrep -x yes) && a=$(grep wchar /proc/$p/io) && sleep 1 && "
                                  'test "$a" = "$(grep wchar /proc/$p/io)"')

    async def test_stop_breaks_the_stream(self):
        async with self.stream("sleep 777") as reply:
            await self.call("POST", self.demo + "/stop")
            [(name, data)] = [event async for event in events(reply)]
        self.assertEqual((name, data["exit_code"]), ("exit", -2))

    async def test_many_at_once(self):
        answers = await asyncio.gather(*(self.shell(f"echo {n}") for n in range(100)))
        self.assertEqual(answers, [f"{n}\n" for n in range(100)])
