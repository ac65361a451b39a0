import asyncio
from pathlib import Path

from server import ServerTest


class Isolation(ServerTest):
    async def test_no_variable_or_key_of_the_host(self):
        await self.stop()
        await self.start(HOST_SECRET="hunter2")
        seen = await self.shell("env; cat /proc/*/environ /proc/*/cmdline; true")
        self.assertIn("LANG=C.UTF-8", seen)
        for secret in "hunter2", self.key:
            self.assertNotIn(secret, seen)

    async def test_no_file_of_the_host_or_of_another_sandbox(self):
        await self.shell("touch /workspace/mine /tmp/mine ~/mine /dev/shm/mine")
        other = await self.create()
        self.assertEqual(await self.shell("find /workspace /tmp /home /dev/shm ! -type d", other),
                         "")
        await self.shell(f"test ! -e {self.home} -a ! -e /root -a ! -e /etc/shadow")

    async def test_no_privilege(self):
        await self.shell("test $(id -u) != 0 && ! id -G | grep -w 0")
        status = await self.shell("cat /proc/self/status")
        for line in "CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1":
            self.assertIn(line, status)
        await self.shell("test ! -w /usr/bin -a ! -w / -a ! -w /etc/passwd -a ! -r /proc/1/fd")
        self.assertEqual(await self.shell("ls /proc/self/fd"), "0\n1\n2\n3\n")

    async def test_usual_programs_work(self):
        self.assertEqual(
            await self.shell("whoami; echo a b | awk '{print $2}'; printf é | wc -m; "
                             "tput -T screen-256color colors; python3 -c 'print(6 * 7)'; "
                             "vim -es +q && top -bn1 >/dev/null && less --version >/dev/null"),
            "user\nb\n1\n256\n42\n")

    async def test_root_is_on_the_disk_of_the_workspace(self):
        root, workspace = (await self.shell("df -Pk / /workspace")).splitlines()[1:]
        self.assertEqual(root.split()[:2], workspace.split()[:2])

    async def test_network_is_the_hosts(self):
        def greet(_, writer):
            writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello")

        async with await asyncio.start_server(greet, "127.0.0.1", 0) as listener:
            port = listener.sockets[0].getsockname()[1]
            self.assertEqual(await self.shell(f"curl -s http://127.0.0.1:{port}/"), "hello")
        for path in "/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt":
            self.assertEqual(await self.shell(f"cat {path}"), Path(path).read_text())
