"""The port through which tests steer the server; it stays up during an outage.

A request is a count of words and then the words, each ended by a NUL. The reply is "ok" or
"error", a newline, and text. Each public method of Verbs is a verb. After its own arguments,
words are NAME=VALUE, where VALUE is JSON if it can be read as JSON, else text.
"""
import asyncio
import inspect
import json
import os

from dialect import SOMA
from faults import Rule, check_filters, matches


class Verbs:
    def __init__(self, service):
        self._service = service

    def set(self, /, **settings):
        for name, value in settings.items():
            self._service.dialect.set(name, value)
        self._service.idle_clock.follow_dialect()

    def key(self, key, /):
        self._service.key = key

    def rate(self, limit, window, /):
        self._service.rate.configure(int(limit), int(window))

    def down(self, how, /):
        {"refuse": self._service.link.refuse, "black_hole": self._service.link.black_hole}[how]()

    async def up(self):
        await self._service.link.up()

    async def up_after_refusal(self):
        await self._service.link.up_after_refusal()

    def fault(self, action, /, **options):
        self._service.faults.rules.append(Rule(action, **options))

    def clear(self):
        self._service.faults.clear()
        self._service.cuts.clear()

    def cut(self, direction, sizes, /, how="reset", count=1, on="next"):
        self._service.cuts.plan(direction, sizes, how, count, on)

    def cuts(self):
        return sum(meter.was_cut.is_set() for meter in self._service.cuts.meters)

    def traffic(self):
        return [f"{meter.passed['in']} {meter.passed['out']}"
                for meter in self._service.cuts.meters]

    def add(self, /, **fields):
        return self._service.add(fields).id

    def each_new(self, verb, *arguments):
        """Applies a verb, such as soma, to each sandbox that is made from now on."""
        self._service.on_add.append(lambda sandbox: getattr(self, verb)(sandbox.id, *arguments))

    def add_many(self, count, /, **fields):
        first = len(self._service.sandboxes)
        for number in range(first, first + int(count)):
            self._service.add({"name": f"box{number}", **fields})

    def change(self, sandbox, /, **fields):
        sandbox = self._service.find(sandbox)
        if "state" in fields:
            self._service.move(sandbox, fields["state"])
        if fields.keys() & {"timeout_sec", "idle_timeout_sec"}:
            sandbox.restart_clock()
        sandbox.fields.update(fields)

    def show(self, sandbox, field, /):
        sandbox = self._service.find(sandbox)
        value = {**sandbox.fields, "wakes": sandbox.wakes, "activity": sandbox.activity,
                 "previews": sandbox.previews, "snapshots": sandbox.snapshots}[field]
        return value if isinstance(value, str) else json.dumps(value)

    def sandboxes(self):
        return [each.fields["name"] or each.id for each in self._service.living()]

    def path(self, sandbox, path, /):
        return self._service.find(sandbox).guest.host_path(path)

    def replace(self, sandbox, path, content, /):
        self._service.find(sandbox).guest.replace(path, content)

    def busybox(self, sandbox, /):
        self._service.find(sandbox).guest.keep_only_busybox()

    def soma(self, sandbox, /):
        self.set(**SOMA)
        self.change(sandbox, runtime="soma", persistent=False)
        self._service.find(sandbox).guest.become_soma()

    def noexec(self, sandbox, *paths):
        for path in paths:
            self._service.find(sandbox).guest.forbid_executing(path)

    def machine(self, sandbox, name, /):
        self._service.find(sandbox).guest.set_machine(name)

    def no_workspace(self, sandbox, /):
        self._service.find(sandbox).guest.remove_workspace()

    def expire(self, sandbox, /):
        self._service.expire(self._service.find(sandbox))

    def close_all(self):
        self._service.link.close_all()

    def reset_all(self):
        self._service.link.reset_all()

    def processes(self, sandbox, /):
        return list(self._service.find(sandbox).guest.processes.commands().values())

    def terminals(self):
        return [each.id for each in self._service.terminals.values() if each.told]

    def frames(self, *steps):
        """Sends steps to the newest terminal."""
        for step in steps:
            list(self._service.terminals.values())[-1].steps.put_nowait(step)

    def log(self, /, **filters):
        check_filters(filters)
        return [json.dumps(entry) for entry in self._service.log if matches(entry, filters)]

    def count(self, /, **filters):
        check_filters(filters)
        return sum(matches(entry, filters) for entry in self._service.log)

    def listeners(self):
        return sum(not transport.is_closing() for _, transport in self._service.listeners)

    def injected(self):
        return self._service.faults.injected

    def rate_refusals(self):
        return self._service.rate.refused


def _option(word):
    name, value = word.split("=", 1)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


async def _perform(verbs, name, *words):
    verb = getattr(verbs, name)
    kinds = [parameter.kind for parameter in inspect.signature(verb).parameters.values()]
    own = len(words) if inspect.Parameter.VAR_POSITIONAL in kinds \
        else kinds.count(inspect.Parameter.POSITIONAL_ONLY)
    result = verb(*words[:own], **dict(map(_option, words[own:])))
    if inspect.isawaitable(result):
        result = await result
    lines = result if isinstance(result, list) else [] if result is None else [result]
    return "".join(f"{line}\n" for line in lines)


async def start(service):
    """Returns the port."""
    async def serve(reader, writer):
        async def word():
            return os.fsdecode((await reader.readuntil(b"\0"))[:-1])

        try:
            words = [await word() for _ in range(int(await word()))]
            reply = "ok\n" + await _perform(Verbs(service), *words)
        except Exception as error:
            reply = f"error\n{error!r}\n"
        writer.write(os.fsencode(reply))
        writer.close()

    service.control = await asyncio.start_server(serve, "127.0.0.1", 0, limit=1 << 24)
    return service.control.sockets[0].getsockname()[1]
