"""What a fork or a snapshot holds of a guest.

Processes cannot be cloned here. So under `fork_holds=processes` the image takes the guest itself,
frozen, and hands it to the first copy; the source goes on with its files alone.
"""
import uuid

from guest import Guest


class Image:
    def __init__(self, service, source):
        def new_root():
            return service.directory / str(uuid.uuid4())

        self.timeouts = {name: source.fields[name] for name in ("timeout_sec", "idle_timeout_sec")}
        self.disk, self.frozen = Guest(new_root()), None
        if service.dialect.fork_holds == "processes":
            self.frozen = source.guest
            self.frozen.processes.freeze()
            source.guest = self.frozen.twin(new_root())
            service.hang_up(source)
        source.guest.copy_disk_to(self.disk)

    def boot(self, sandbox):
        if self.frozen:
            sandbox.guest, self.frozen = self.frozen, None
            sandbox.guest.processes.thaw()
        else:
            self.disk.copy_disk_to(sandbox.guest)

    def discard(self):
        if self.frozen:
            self.frozen.processes.kill_all()
