"""The clock that expires sandboxes which nobody uses, under `fake set idle_clock=true`."""
import asyncio
import math
import time

TICK = 0.05


class IdleClock:
    def __init__(self, service):
        self.service = service
        self.task = None

    def follow_dialect(self):
        if self.service.dialect.idle_clock and not self.task:
            for sandbox in self.service.living():
                sandbox.restart_clock()
            self.task = asyncio.create_task(self._run())
        elif self.task and not self.service.dialect.idle_clock:
            self.task.cancel()
            self.task = None

    async def _run(self):
        while True:
            for sandbox in self.service.living():
                if sandbox.state == "running" and not sandbox.fields["always_on"]:
                    limit = min(sandbox.fields["timeout_sec"],
                                sandbox.fields["idle_timeout_sec"] or math.inf)
                    left = sandbox.quiet_since + limit - time.monotonic()
                    sandbox.fields["timeout_remaining_ms"] = int(left * 1000)
                    if left <= 0:
                        self.service.expire(sandbox)
            await asyncio.sleep(TICK)
