"""--kept-dir: each process that the test launches stands for one mount."""
import asyncio
import os
import signal
import subprocess
from pathlib import Path

from server import WAIT_MAX, ServerTest, host_processes, until


class Lingering(ServerTest):
    state_name = "longer than a socket's address " * 5

    def options(self):
        return ["--kept-dir", self.home / "kept"]

    def keep(self, sandbox=None):
        record = self.home / "kept" / Path(sandbox or self.demo).name / "job"
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
        return record

    async def ended(self, process):
        return await asyncio.wait_for(process.wait(), WAIT_MAX)

    async def leave(self, server=None):
        """Ends the mount, and checks that the server runs on with none of its pipes."""
        mount = self.server
        server = server or mount
        mount.stdin.close()
        async with asyncio.timeout(WAIT_MAX):
            self.assertEqual(await mount.stdout.read(), b"lingering %d\n" % server.pid)
            self.assertEqual(await mount.stderr.read(), b"")
        if mount is not server:
            self.assertEqual(await self.ended(mount), 0)
        self.assertIsNone(server.returncode)
        return server

    async def test_without_records_it_ends_with_the_mount(self):
        mark = await self.start_sleeper()
        self.keep().unlink()
        self.keep(await self.create())  # has no guest
        await self.stop()
        self.assertEqual(host_processes(mark), [])

    async def test_a_record_of_work_that_is_gone_holds_nothing(self):
        await self.shell("true")
        self.keep()
        await self.stop()
        await self.start()
        await self.shell("mkfifo go; setsid cat go &")
        server = await self.leave()
        next(self.state.glob("sandboxes/*/workspace/go")).write_text("")
        self.assertEqual(await self.ended(server), 0)

    async def test_only_kept_sandboxes_go_on_until_their_records_go(self):
        other = await self.create()
        kept, lost = await self.start_sleeper(), await self.start_sleeper(other)
        record = self.keep()
        server = await self.leave()
        await self.until_states(lost, [])
        await self.start()
        self.assertEqual(await self.shell("echo again", other), "again\n")
        await self.leave(server)
        self.assertEqual(host_processes(kept), ["S"])
        record.unlink()
        self.assertEqual(await self.ended(server), 0)
        self.assertEqual(host_processes(kept), [])
        self.assertEqual(sorted(os.listdir(self.state)), ["format", "sandboxes", "scratch"])

    async def test_the_last_mount_waits_for_the_guests_to_end(self):
        mark = await self.start_sleeper()
        record = self.keep()
        server = await self.leave()
        await self.start()
        record.unlink()
        await self.stop()
        self.assertEqual(host_processes(mark), [])
        self.assertEqual(await self.ended(server), 0)

    async def test_only_sigterm_ends_it(self):
        mark = await self.start_sleeper()
        self.keep()
        await self.call("POST", self.demo + "/pause")
        server = await self.leave()
        self.assertEqual(os.readlink(f"/proc/{server.pid}/cwd"), "/")
        self.assertEqual(os.getsid(server.pid), server.pid)
        server.send_signal(signal.SIGINT)
        server.send_signal(signal.SIGHUP)
        self.assertEqual(await self.state_of(self.demo), "paused")
        self.assertEqual(host_processes(mark), ["T"])
        server.terminate()
        self.assertEqual(await self.ended(server), 0)
        self.assertEqual(host_processes(mark), [])

    async def test_sigterm_ends_kept_work_under_a_mount_too(self):
        mark = await self.start_sleeper()
        self.keep()
        self.server.terminate()
        self.assertEqual(await self.ended(self.server), 0)
        self.assertEqual(host_processes(mark), [])

    async def test_a_timeout_still_applies(self):
        mark = await self.start_sleeper()
        self.keep()
        server = await self.leave()
        await self.call("POST", self.demo + "/extend", {"timeout_sec": 1})
        self.assertEqual(await self.ended(server), 0)
        self.assertEqual(host_processes(mark), [])
        await self.start()
        self.assertEqual(await self.state_of(self.demo), "stopped")

    async def test_a_killed_server_is_noticed_and_replaced(self):
        await self.start_sleeper()
        self.keep()
        server = await self.leave()
        await self.start()
        server.kill()
        self.assertEqual(await self.ended(self.server), 1)

        await self.start()
        await self.start_sleeper()
        server = await self.leave()
        server.kill()
        await self.ended(server)
        self.assertTrue((self.state / "socket").is_socket())

        await self.start()
        await self.start_sleeper()
        record = self.keep()
        server = await self.leave()
        await self.start()
        record.unlink()
        await self.stop()
        self.assertEqual(await self.ended(server), 0)

    async def test_one_mount_at_a_time(self):
        await self.start_sleeper()
        record = self.keep()
        server = await self.leave()
        await self.start()
        second = await self.launch()
        output, complaint = await second.communicate()
        self.assertEqual((output, second.returncode), (b"", 1))
        self.assertIn(b"another local mount", complaint)
        record.unlink()
        await self.stop()
        self.assertEqual(await self.ended(server), 0)

    async def test_a_mount_that_comes_as_another_goes(self):
        mounts = [self.server]
        for is_kept in [True, True, False, False, True, False]:
            mark = await self.start_sleeper()
            record, key = self.keep(), self.key
            if not is_kept:
                record.unlink()
            asyncio.get_running_loop().call_later(0.01 * len(mounts), self.server.stdin.close)
            await self.start()
            mounts.append(self.server)
            self.assertEqual(self.key == key, is_kept)
            self.assertEqual(host_processes(mark), ["S"] if is_kept else [])
        await self.stop()
        for mount in mounts:
            self.assertEqual(await self.ended(mount), 0)

    async def test_a_mount_that_knocks_as_the_server_ends_starts_its_own(self):
        await self.start_sleeper()
        self.keep()
        server, key = await self.leave(), self.key
        server.send_signal(signal.SIGSTOP)
        starting = asyncio.create_task(self.start())

        async def has_knocked():
            sockets = subprocess.check_output(["ss", "-Hxlp"], text=True).splitlines()
            return any(f"pid={server.pid}," in line and line.split()[2] == "1" for line in sockets)
        await until(has_knocked)
        server.terminate()
        server.send_signal(signal.SIGCONT)
        await starting
        self.assertNotEqual(self.key, key)
        self.assertEqual(await self.ended(server), 0)
