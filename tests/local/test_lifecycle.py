import asyncio

from server import ServerTest, host_processes, until


class Lifecycle(ServerTest):
    async def names(self, query=""):
        return [row["name"] for row in (await self.call("GET", "/sandboxes" + query))["data"]]

    async def test_key_and_routes(self):
        self.assertEqual((await self.call("GET", "/whoami"))["runtime"], "local")
        await self.refused(401, "UNAUTHORIZED", "POST", self.demo + "/exec", {"command": ">ran"},
                           headers={"Authorization": "Bearer wrong"})
        await self.shell("test ! -e ran")
        await self.refused(404, "NOT_FOUND", "GET", self.demo + "/metrics")
        await self.refused(400, "INVALID_ID", "GET", "/sandboxes/demo")

    async def test_pages(self):
        for name in "abcd":
            await self.create(name=name)
        self.assertEqual(await self.names("?limit=2&page=2"), ["b", "a"])
        self.assertEqual(await self.names("?limit=2&page=9"), [])
        for page, more in (2, True), (3, False):
            meta = (await self.call("GET", f"/sandboxes?limit=2&page={page}"))["meta"]
            self.assertEqual((meta["total"], meta["has_next_page"]), (5, more))

    async def test_one_key_makes_one_sandbox(self):
        key = {"Idempotency-Key": "k"}
        made = await asyncio.gather(*(
            self.call("POST", "/sandboxes?wait=30", {"name": "a"}, 201, headers=key)
            for _ in range(10)))
        self.assertEqual(len({sandbox["id"] for sandbox in made}), 1)
        await self.refused(409, "IDEMPOTENCY_PAYLOAD_MISMATCH", "POST", "/sandboxes", {},
                           headers=key)
        await self.refused(409, "NAME_TAKEN", "POST", "/sandboxes", {"name": "a"})
        self.assertEqual(await self.names(), ["a", "demo"])

    async def test_pause_freezes_and_stop_ends_processes(self):
        mark = await self.start_sleeper()
        await self.call("POST", self.demo + "/pause")
        await self.until_states(mark, ["T"])
        await self.refused(409, "SANDBOX_NOT_RUNNING", "POST", self.demo + "/terminal")
        await self.shell("echo kept >f")
        self.assertEqual(await self.state_of(self.demo), "running")
        await self.until_states(mark, ["S"])
        await self.call("POST", self.demo + "/stop")
        self.assertEqual(host_processes(mark), [])
        await self.refused(409, "SANDBOX_NOT_RUNNING", "POST", self.demo + "/pause")
        self.assertEqual(await self.shell("cat f"), "kept\n")

    async def test_exec_does_not_wake_a_passing_sandbox(self):
        sandbox = await self.create(persistent=False)
        await self.call("POST", sandbox + "/pause")
        await self.refused(409, "SANDBOX_NOT_RUNNING", "POST", sandbox + "/exec", {"command": ":"})

    async def test_timeouts(self):
        passing = await self.create(name="passing", persistent=False, timeout_sec=1)
        await self.call("POST", self.demo + "/extend", {"timeout_sec": 1})

        async def expired():
            return await self.names() == ["demo"] and await self.state_of(self.demo) == "stopped"
        await until(expired)
        await self.refused(404, "NOT_FOUND", "GET", passing)

    async def test_fork_copies_files_and_links_as_they_are(self):
        await self.shell(f"echo a >f; chmod 640 f; ln -s {self.home} out; mkfifo p; "
                         "echo b >~/h; echo c >/tmp/t")
        mark = await self.start_sleeper()
        copy = await self.call("POST", self.demo + "/fork", {"name": "copy"}, 201)
        copy = "/sandboxes/" + copy["id"]
        self.assertEqual(await self.shell("cat f ~/h /tmp/t; stat -c %a f; readlink out", copy),
                         f"a\nb\nc\n640\n{self.home}\n")
        await self.shell("test -p p && ! ls /.source/workspace/f && echo changed >f", copy)
        self.assertEqual(await self.shell("cat f"), "a\n")
        await self.until_states(mark, ["S"])

    async def test_failed_fork_leaves_nothing(self):
        await self.shell("touch f; chmod 0 f")
        await self.refused(422, "FORK_FAILED", "POST", self.demo + "/fork", {"name": "copy"})
        self.assertEqual(await self.names(), ["demo"])
        self.assertEqual(list((self.state / "scratch").iterdir()), [])

    async def test_destroy_is_for_good_and_follows_no_link(self):
        kept = self.home / "kept"
        kept.write_text("mine")
        kept.chmod(0o400)
        await self.shell(f"ln -s {self.home} out; ln -s {kept} k; mkdir -p a/b; chmod 0 a/b a .")
        self.assertEqual((await self.call("DELETE", self.demo))["state"], "destroyed")
        self.assertEqual(list(self.state.glob("*/*")), [])
        self.assertEqual(kept.stat().st_mode & 0o777, 0o400)
        await self.stop()
        await self.start()
        self.assertEqual(await self.names(), [])

    async def test_files_and_states_survive_a_restart(self):
        await self.shell("echo kept >f")
        others = {}
        for verb, state in ("pause", "paused"), ("stop", "stopped"):
            others[state] = await self.create(name=f"it's $({verb})\n")
            await self.call("POST", f"{others[state]}/{verb}")
        await self.stop()
        await self.start()
        self.assertEqual(await self.shell("cat f"), "kept\n")
        for state, sandbox in others.items():
            self.assertEqual(await self.state_of(sandbox), state)
        self.assertEqual(await self.shell("uname -n", others["stopped"]), "it-s---stop--\n")
