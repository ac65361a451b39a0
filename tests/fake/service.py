"""Everything that the service knows, and the look-ups that routes share."""
import secrets

from cuts import Cuts
from dialect import Dialect
from faults import Faults
from idle import IdleClock
from link import Link
from rate import RateLimit
from replies import Refusal
from sandbox import Sandbox

SANDBOXES = "/api/v1/sandboxes"
SANDBOX = SANDBOXES + "/{id}"
EVENTS = {"running": "ready", "paused": "paused", "error": "error", "destroyed": "destroyed"}


class Service:
    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.key = "msk_u_" + secrets.token_hex(16)
        self.dialect = Dialect()
        self.faults = Faults()
        self.cuts = Cuts()
        self.idle_clock = IdleClock(self)
        self.link = Link()
        self.rate = RateLimit()
        self.sandboxes = {}
        self.images = {}  # by the id of their snapshot
        self.terminals = {}
        self.idempotent = {}
        self.log = []
        self.listeners = []  # to the stream of events
        self.on_add = []

    def add(self, fields):
        sandbox = Sandbox(self.directory, fields)
        self.sandboxes[sandbox.id] = sandbox
        for prepare in self.on_add:
            prepare(sandbox)
        self.announce(sandbox, "created")
        return sandbox

    def announce(self, sandbox, event):
        for queue, _ in self.listeners:
            queue.put_nowait({"type": "sandbox." + event, "id": sandbox.id})

    def living(self):
        return [each for each in self.sandboxes.values() if each.state != "destroyed"]

    def find(self, name_or_id):
        """The newest sandbox of that name or id, as tests refer to it."""
        for sandbox in reversed(self.sandboxes.values()):
            if name_or_id in (sandbox.id, sandbox.fields["name"]):
                return sandbox
        raise ValueError(f"no sandbox is called {name_or_id}")

    def move(self, sandbox, state):
        """Changes the state, with what that does to terminals and processes."""
        sandbox.fields.update(state=state, ready=state == "running")
        if state in EVENTS:
            self.announce(sandbox, EVENTS[state])
        if state == "running":
            sandbox.restart_clock()
            sandbox.guest.processes.thaw()
            return
        self.hang_up(sandbox)
        if state in ("stopped", "destroyed") or (state, self.dialect.pause) == ("paused", "killed"):
            sandbox.guest.processes.kill_all()
        elif state == "paused" and self.dialect.pause == "frozen":
            sandbox.guest.processes.freeze()
        if state == "stopped":
            sandbox.guest.empty("/dev/shm")
            if self.dialect.tmp_on_stop == "emptied":
                sandbox.guest.empty("/tmp")
            if self.dialect.var_tmp_on_stop == "emptied":
                sandbox.guest.empty("/var/tmp")

    def hang_up(self, sandbox):
        for terminal in list(self.terminals.values()):
            if terminal.sandbox is sandbox:
                terminal.steps.put_nowait("close:4009")
                if sandbox.state == "destroyed":
                    del self.terminals[terminal.id]

    def expire(self, sandbox):
        sandbox.fields["timeout_remaining_ms"] = 0
        self.move(sandbox, "stopped" if sandbox.fields["persistent"] else "destroyed")


def service_of(request):
    return request.app["service"]


def needs(request, feature):
    if not getattr(service_of(request).dialect, feature):
        raise Refusal(404, "NOT_FOUND", "no such route")


def sandbox_of(request):
    service = service_of(request)
    sandbox = service.sandboxes.get(request.match_info["id"])
    if not sandbox or (sandbox.state == "destroyed" and service.dialect.destroyed == "hidden"):
        raise Refusal(404, "NOT_FOUND", "sandbox not found")
    return sandbox


def running_sandbox_of(request):
    sandbox = sandbox_of(request)
    if sandbox.state == "starting":
        raise Refusal(409, "SANDBOX_STARTING", "sandbox is starting")
    if sandbox.state != "running":
        raise Refusal(409, "SANDBOX_NOT_RUNNING", "sandbox is " + sandbox.state)
    return sandbox


def woken_sandbox_of(request):
    """For exec and file calls, which wake a persistent sandbox and reset its idle clock."""
    sandbox = sandbox_of(request)
    if sandbox.asleep and sandbox.fields["persistent"]:
        sandbox.wakes += 1
        service_of(request).move(sandbox, "running")
    running_sandbox_of(request).note_activity()
    return sandbox
