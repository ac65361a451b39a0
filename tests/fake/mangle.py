"""What a service that is not 8-bit clean does to each message of a terminal."""

SEVEN_BITS = bytes(range(128)) * 2
CHANGES = {
    ("input_7bit", "in"): lambda data: data.translate(SEVEN_BITS),
    ("output_7bit", "out"): lambda data: data.translate(SEVEN_BITS),
    ("output_utf8", "out"): lambda data: data.decode(errors="replace").encode(),
    ("crlf", "out"): lambda data: data.replace(b"\n", b"\r\n"),
    ("xon_xoff", "in"): lambda data: data.translate(None, b"\x11\x13"),
    ("nul", "in"): lambda data: data.replace(b"\0", b""),
    ("nul", "out"): lambda data: data.replace(b"\0", b""),
}


def mangle(how, direction, data):
    change = CHANGES.get((how, direction))
    return change(data) if change else data
