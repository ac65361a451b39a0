"""Counting the bytes of terminals' sockets, and choosing the byte at which one is cut."""
import asyncio
import collections
import itertools

Cut = collections.namedtuple("Cut", "direction after how")


class Meter:
    """One socket's payload, as it is on the wire."""

    def __init__(self):
        self.passed = {"in": 0, "out": 0}
        self.open = True
        self.armed = None
        self.how = None  # of the cut, once it has happened
        self.was_cut = asyncio.Event()

    def arm(self, cut):
        self.armed = cut._replace(after=self.passed[cut.direction] + cut.after)
        self.cut_if_due(cut.direction)

    def admit(self, direction, data):
        """Counts and returns the part that may pass. Call cut_if_due once it has."""
        if self.armed and self.armed.direction == direction:
            data = data[:self.armed.after - self.passed[direction]]
        self.passed[direction] += len(data)
        return data

    def cut_if_due(self, direction):
        cut = self.armed
        if cut and cut.direction == direction and self.passed[direction] == cut.after:
            self.armed, self.how, self.open = None, cut.how, False
            self.was_cut.set()


class Cuts:
    def __init__(self):
        self.meters = []
        self.planned = iter(())

    def plan(self, direction, sizes, how, count, on):
        sizes = [int(size) for size in sizes.split(",")]
        if direction not in ("in", "out") or how not in ("reset", "silent") \
                or on not in ("next", "open") or min(*sizes, count) < 0:
            raise ValueError("cut in|out BYTES[,BYTES...] how=reset|silent on=next|open count=N")
        cuts = [Cut(direction, size, how) for size in sizes]
        cuts = iter(cuts * count) if count else itertools.cycle(cuts)
        if on == "open":
            meters = [meter for meter in self.meters if meter.open]
            if not meters:
                raise ValueError("no socket is open")
            meters[-1].arm(next(cuts))
        self.planned = itertools.chain(self.planned, cuts)

    def new_meter(self):
        meter = Meter()
        self.meters.append(meter)
        if cut := next(self.planned, None):
            meter.arm(cut)
        return meter

    def clear(self):
        self.planned = iter(())
        for meter in self.meters:
            meter.armed = None
