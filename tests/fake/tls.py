"""Certificates made on the spot. Clients are meant to trust DIRECTORY/ca.pem."""
import ssl
import subprocess

KINDS = ("none", "good", "wrong_ca", "wrong_name")


def _issue(stem, *options):
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    if not certificate.exists():
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "2", "-subj", "/CN=" + stem.name, "-out", certificate,
             "-keyout", key, *options], check=True, capture_output=True)
    return certificate, key


def context(kind, directory):
    if kind == "none":
        return None
    authority, authority_key = _issue(directory / "ca")
    if kind == "wrong_ca":
        authority, authority_key = _issue(directory / "stranger")
    names = "DNS:wrong.invalid" if kind == "wrong_name" else \
        "DNS:localhost,IP:127.0.0.1,IP:127.0.0.2"
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(*_issue(
        directory / kind, "-CA", authority, "-CAkey", authority_key,
        "-addext", "subjectAltName=" + names, "-addext", "basicConstraints=CA:FALSE"))
    server.set_alpn_protocols(["h2", "http/1.1"])  # a client that offers h2 gets it, and fails
    return server
