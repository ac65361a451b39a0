"""The network inside the benchmark's namespaces: loopback, a certificate and a slow resolver."""
import os
import pathlib
import resource
import secrets
import socket
import struct
import subprocess
import threading

from rig import BUILD, PEM, SCRATCH

SLOW_HOST = "slow.test"
DNS_SECONDS = 0.7
BUNDLE = pathlib.Path("/etc/ssl/certs/ca-certificates.crt")
DNS_HEADER_SIZE = 12


def _run(*argv):
    subprocess.run(argv, check=True, capture_output=True)


def _replace(path, text):
    copy = SCRATCH / path.name
    copy.write_text(text)
    _run("mount", "--bind", copy, path)


def _dns_answer(query):
    question = query[DNS_HEADER_SIZE:query.index(0, DNS_HEADER_SIZE) + 5]
    wants_ipv4 = question[-4:-2] == b"\0\1"
    header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
    record = struct.pack("!3HIH", 0xC000 | DNS_HEADER_SIZE, 1, 1, 0, 4) + bytes([127, 0, 0, 1])
    return header + question + record * wants_ipv4


def _resolve_slowly(resolver):
    while True:
        query, asker = resolver.recvfrom(512)
        threading.Timer(DNS_SECONDS, resolver.sendto, [_dns_answer(query), asker]).start()


def prepare():
    if os.getpid() != 1:
        raise SystemExit("start the benchmark with tests/bench/run, which isolates it")
    _run("ip", "link", "set", "lo", "up")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    certificate, key = SCRATCH / "certificate.pem", SCRATCH / "key.pem"
    _run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=bench", "-addext", f"subjectAltName=IP:127.0.0.1,DNS:{SLOW_HOST}",
         "-out", certificate, "-keyout", key)
    PEM.write_text(certificate.read_text() + key.read_text())
    # Not ca_file=, which would spare the mount the time and memory that the whole bundle costs.
    _replace(BUNDLE, BUNDLE.read_text() + certificate.read_text())

    _replace(pathlib.Path("/etc/resolv.conf"), "nameserver 127.0.0.1\n")
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    threading.Thread(target=_resolve_slowly, args=[resolver], daemon=True).start()

    (SCRATCH / ".gitconfig").write_text(
        "[safe]\ndirectory = *\n[user]\nname = Bench\nemail = bench@example.org\n")
    os.environ.update(MIOSA_API_KEY="msk_u_" + secrets.token_hex(16),
                      PATH=f"{BUILD}/src/cli:{os.environ['PATH']}")
