"""The listening sockets, and outages that keep their ports."""
import asyncio
import fcntl
import socket
import struct

SIOCOUTQNSD = 0x894B  # asks how many bytes the kernel has yet to send


def reset(transport):
    """Ends a connection with a TCP reset."""
    if transport and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()


async def flush(transport):
    """Waits until all that was written has left, as a reset would drop the rest."""
    empty = 0
    while empty < 2 and not transport.is_closing():  # twice: TLS hides a buffer
        unsent = fcntl.ioctl(transport.get_extra_info("socket"), SIOCOUTQNSD, bytes(4))
        empty = 0 if any(unsent) or transport.get_write_buffer_size() else empty + 1
        await asyncio.sleep(0.001)


def _refusals():
    """How many connections this network namespace has seen refused."""
    names, values = (line.split() for line in open("/proc/net/snmp") if line.startswith("Tcp:"))
    return int(values[names.index("AttemptFails")])


class Link:
    """Listens at the API's address ("same") and at two others that ws_url may name."""

    def __init__(self):
        self.passing = asyncio.Event()  # clear while traffic vanishes
        self.addresses = {}
        self.contexts = {}
        self.listeners = []
        self.earlier_refusals = 0
        self.http = None

    async def start(self, http, context, side_context):
        self.http = http
        self.contexts = {"same": context, "other_host": context, "other_port": side_context}
        with socket.create_server(("127.0.0.1", 0)) as main, \
                socket.create_server(("127.0.0.1", 0)) as side:
            self.addresses = {"same": main.getsockname(), "other_port": side.getsockname(),
                              "other_host": ("127.0.0.2", main.getsockname()[1])}
        await self.up()

    def origin(self, place, scheme):
        host, port = self.addresses[place]
        return f"{scheme}{'s' if self.contexts[place] else ''}://{host}:{port}"

    def place_of(self, transport):
        address = transport.get_extra_info("sockname") if transport else None
        return next((place for place, at in self.addresses.items() if at == address), None)

    def _stop_listening(self):
        while self.listeners:
            self.listeners.pop().close()

    def close_all(self):
        """As a server ends idle connections: with TLS's farewell, if it speaks TLS."""
        for connection in self.http.connections:
            if connection.transport:
                connection.transport.close()

    def reset_all(self):
        for connection in self.http.connections:
            reset(connection.transport)

    async def _listen(self):
        for place, address in self.addresses.items():
            self.listeners.append(await asyncio.get_running_loop().create_server(
                self.http, *address, ssl=self.contexts[place], backlog=1024))
        self.passing.set()

    async def up(self):
        if self.passing.is_set():
            return
        self._stop_listening()
        self.reset_all()
        await self._listen()

    async def up_after_refusal(self):
        while _refusals() == self.earlier_refusals:
            await asyncio.sleep(0.005)
        await self._listen()

    def refuse_new(self):
        self.earlier_refusals = _refusals()
        self._stop_listening()

    def refuse(self):
        self.passing.clear()
        self.refuse_new()
        self.reset_all()

    def black_hole(self):
        """Open connections fall silent, and new ones are never accepted."""
        self.passing.clear()
        self._stop_listening()
        self.listeners = [socket.create_server(at, backlog=0) for at in self.addresses.values()]
