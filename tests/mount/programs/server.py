"""server HOST PORT: each connection's first line says what is done with it."""
import hashlib
import pathlib
import socket
import socketserver
import struct
import sys
import time


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        verb, *words = self.rfile.readline().decode().split() or ["nothing"]
        try:
            getattr(self, verb, lambda: None)(*words)
        except OSError as error:
            pathlib.Path("failure").write_text(type(error).__name__)

    def echo(self):
        while data := self.rfile.read1(65536):
            self.wfile.write(data)

    def digest(self):
        """Answers only after the client's half-close."""
        self.wfile.write(hashlib.sha256(self.rfile.read()).hexdigest().encode() + b"\n")

    def save(self):
        """Half-closes first, and then reads."""
        self.request.shutdown(socket.SHUT_WR)
        pathlib.Path("saved").write_bytes(self.rfile.read())

    def note(self, word):
        with open("notes", "a") as notes:
            notes.write(word + "\n")

    def late(self):
        """Speaks before it has read."""
        time.sleep(1)
        self.wfile.write(b"hello\n")
        pathlib.Path("late").write_bytes(self.rfile.read())

    def flood(self):
        while True:
            self.wfile.write(bytes(65536))

    def deaf(self):
        time.sleep(600)

    def reset(self):
        self.wfile.write(b"some\n")
        self.rfile.readline()
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.request.close()


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    request_queue_size = 512


with Server((sys.argv[1], int(sys.argv[2])), Handler) as server:
    print("listening", flush=True)
    server.serve_forever()
