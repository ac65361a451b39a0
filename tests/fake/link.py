"""The listening sockets, and outages that keep their ports."""
import asyncio
import socket
import struct


def reset(transport):
    """Ends a connection with a TCP reset."""
    if transport and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()


class Link:
    """Listens at the API's address ("same") and at two others that ws_url may name."""

    def __init__(self):
        self.passing = asyncio.Event()  # clear while traffic vanishes
        self.addresses = {}
        self.contexts = {}
        self.listeners = []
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

    def _reset_all(self):
        for connection in self.http.connections:
            reset(connection.transport)

    async def up(self):
        if self.passing.is_set():
            return
        self._stop_listening()
        self._reset_all()
        for place, address in self.addresses.items():
            self.listeners.append(await asyncio.get_running_loop().create_server(
                self.http, *address, ssl=self.contexts[place], backlog=1024))
        self.passing.set()

    def refuse(self):
        self.passing.clear()
        self._stop_listening()
        self._reset_all()

    def black_hole(self):
        """Open connections fall silent, and new ones are never accepted."""
        self.passing.clear()
        self._stop_listening()
        self.listeners = [socket.create_server(at, backlog=0) for at in self.addresses.values()]
