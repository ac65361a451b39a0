"""The ways in which the service may differ. `fake set NAME=VALUE` changes one."""

# The first value is the default.
CHOICES = {
    "envelope": ("wrapped", "bare"),
    # meta.has_next_page; page.total with 20 rows a page; or every row under "data" alone.
    "list_shape": ("meta", "page", "data"),
    "error_body": ("object", "auth", "text", "flat", "detail", "errors", "plain", "empty"),
    "error_codes": ("upper", "lower"),
    "destroyed": ("hidden", "listed"),
    "exec_timeout": ("flag", "504"),
    # Lines without their newline; exact chunks in "data"; or exact chunks in "line".
    "stream": ("lines", "chunks", "line_chunks"),
    # Whether a background child that holds the output open holds the reply too.
    "exec_ends": ("exit", "eof"),
    "ws_query": (True, False),
    "ws_at": ("same", "other_host", "other_port"),
    "ws_auth": ("either", "token", "key"),
    "ws_token": (True, False),
    "ws_refusal": ("status", "close"),
    "ws_subprotocol": ("echoed", "silent"),
    "exit_frame": (True, False),
    "terminal_env": ("honoured", "ignored"),
    "terminal_command": ("honoured", "ignored"),
    "pty_survives_close": (True, False),
    # A real shell; every input frame sent back; or nothing but scripted frames.
    "terminal": ("shell", "echo", "script"),
    "pongs": (True, False),
}

VALUES = {
    "start_delay": 0,  # seconds spent in "starting" after a create, fork or resume
    "halt_delay": 0,  # seconds spent in "pausing", "stopping" or "destroying"
    "idle_cut": 0,  # seconds of silence after which a socket is reset; 0 is never
    "greeting": "",  # output sent in the same packet as the upgrade
    "ws_origin": "",  # replaces the scheme, host and port of ws_url
    "terminal_limit": 100000,
    "sandbox_limit": 100000,
    "upload_limit": 500 * 1000 * 1000,
}


class Dialect:
    def __init__(self):
        vars(self).update({name: choices[0] for name, choices in CHOICES.items()}, **VALUES)

    def set(self, name, value):
        if name in CHOICES:
            by_text = {str(choice): choice for choice in CHOICES[name]}
            if str(value) not in by_text:
                raise ValueError(f"{name} is one of {CHOICES[name]}")
            value = by_text[str(value)]
        elif name not in VALUES:
            raise ValueError(f"no setting is called {name}")
        setattr(self, name, value)
