"""One sandbox: the object that the API shows, its guest, and what it has been billed for."""
import time
import uuid

from guest import Guest

SIZES = {
    "xs": (1, 2048, 10240),
    "small": (2, 4096, 10240),
    "medium": (4, 8192, 20480),
    "large": (8, 16384, 40960),
    "xl": (16, 32768, 81920),
}
CREATED = "2026-01-02T03:04:05Z"


class Sandbox:
    def __init__(self, directory, fields):
        self.id = fields.get("id", str(uuid.uuid4()))
        cpus, memory, disk = SIZES[fields.get("size", "small")]
        self.fields = {
            "id": self.id, "slug": self.id[:8], "name": None, "state": "running",
            "ready": fields.get("state", "running") == "running",
            "template_id": "miosa-sandbox", "size": "small", "runtime": "firecracker",
            "cpu_count": cpus, "memory_mb": memory, "disk_size_mb": disk,
            "persistent": True, "always_on": False, "timeout_sec": 3600, "idle_timeout_sec": 0,
            "timeout_remaining_ms": 3600000, "created_at": CREATED, "started_at": CREATED,
            "ready_at": CREATED, "destroyed_at": None, "total_runtime_sec": None,
            "metadata": {}, **fields,
        }
        self.guest = Guest(directory / self.id)
        self.execs = 0  # under way
        self.previews, self.snapshots = [], []
        self.wakes = 0  # times that an exec or a file call woke it
        self.activity = 0  # times that its idle clock was reset
        self.restart_clock()

    def restart_clock(self):
        self.quiet_since = time.monotonic()

    def note_activity(self):
        self.activity += 1
        self.restart_clock()

    @property
    def state(self):
        return self.fields["state"]

    @property
    def asleep(self):
        return self.state in ("paused", "stopped")
