"""A fixed-window rate limit."""
import math
import time

from replies import Refusal


class RateLimit:
    def __init__(self):
        self.refused = 0
        self.configure(30000, 60)

    def configure(self, limit, window):
        """A limit of 0 turns off both the limit and its headers."""
        self.limit, self.window = limit, window
        self.used, self.reset = 0, 0

    def _roll(self):
        if time.time() >= self.reset:
            self.used, self.reset = 0, math.ceil(time.time()) + self.window

    def take(self):
        self._roll()
        if self.limit and self.used >= self.limit:
            self.refused += 1
            wait = math.ceil(self.reset - time.time())
            raise Refusal(429, "RATE_LIMIT_EXCEEDED", "slow down", {"Retry-After": str(wait)})
        self.used += 1

    def headers(self):
        if not self.limit:
            return {}
        self._roll()
        return {"X-RateLimit-Limit": str(self.limit), "X-RateLimit-Reset": str(self.reset),
                "X-RateLimit-Remaining": str(self.limit - self.used)}
