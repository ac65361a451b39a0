import signal

from server import ServerTest, host_processes


class Process(ServerTest):
    async def assert_refuses(self, words, **options):
        process = await self.launch(**options)
        output, complaint = await process.communicate()
        self.assertEqual((output, process.returncode), (b"", 1))
        self.assertRegex(complaint.decode(), rf"\Amiosafs-local: .*{words}.*\n\Z")

    async def test_end_of_input_ends_the_guests(self):
        mark = await self.start_sleeper()
        await self.stop()
        self.assertEqual(host_processes(mark), [])

    async def test_only_sigterm_ends_it(self):
        mark = await self.start_sleeper()
        self.server.send_signal(signal.SIGINT)
        self.server.send_signal(signal.SIGHUP)
        await self.call("GET", "/whoami")
        self.server.terminate()
        self.assertEqual(await self.server.wait(), 0)
        self.assertEqual(host_processes(mark), [])

    async def test_sigkill_leaves_no_guest_not_even_a_paused_one(self):
        mark = await self.start_sleeper()
        await self.call("POST", self.demo + "/pause")
        self.server.kill()
        await self.server.wait()
        await self.until_states(mark, [])

    async def test_one_server_per_directory(self):
        self.assertEqual(self.state.stat().st_mode & 0o777, 0o700)
        await self.assert_refuses("another local mount.*state_dir=")

    async def test_bubblewrap_missing_or_failing(self):
        await self.stop()
        await self.assert_refuses("install the package bubblewrap", PATH=str(self.home))
        failing = self.home / "bwrap"
        failing.write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; echo more >&2; exit 1\n")
        failing.chmod(0o755)
        await self.assert_refuses("No permissions.*namespaces", PATH=f"{self.home}:/usr/bin:/bin")

    async def test_unusable_state(self):
        await self.stop()
        await self.assert_refuses("Not a directory.*state_dir=", state=self.program + "/x")
        next(self.state.glob("sandboxes/*/sandbox.json")).write_text("{")
        await self.assert_refuses("sandbox.json is missing or damaged")
        (self.state / "format").write_text("2\n")
        await self.assert_refuses("newer release")
