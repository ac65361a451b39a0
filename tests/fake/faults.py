"""Rules that spoil chosen requests, and the filters that choose them."""
import asyncio
import json
import re

from aiohttp import web

import link
from replies import Refusal

EXACT = ("route", "method", "at", "credential", "answer")
PATTERNS = ("path", "body")
FILTERS = EXACT + PATTERNS + ("sandbox",)
DETAILS = ("status", "code", "message", "retry_after", "location", "text", "seconds", "after")
KNOWN = {
    "route": ("whoami list get create patch pause stop resume fork extend destroy exec stream "
              "terminal socket terminal_delete download upload usage credit spending top events "
              "ports previews publish unpublish snapshots snapshot unsnapshot restore "
              "unknown").split(),
    "at": ("same", "other_host", "other_port"),
    "credential": ("key", "token", "other", "none"),
}


def check_filters(filters):
    """A misspelt filter would match nothing, and so prove anything."""
    for name, wanted in filters.items():
        if name not in FILTERS:
            raise ValueError(f"{name} is not one of the filters {FILTERS}")
        if name in KNOWN and not set(wanted.split(",")) <= set(KNOWN[name]):
            raise ValueError(f"{name} is one of {KNOWN[name]}")
    return filters


def matches(entry, filters):
    """Whether a line of the request log passes every filter."""
    for name, wanted in filters.items():
        if name in EXACT:
            passed = str(entry[name]) in str(wanted).split(",")
        elif name in PATTERNS:
            passed = re.search(str(wanted), entry[name])
        else:
            passed = wanted in (entry["sandbox"], entry["name"])
        if not passed:
            return False
    return True


def mistype(value):
    """The same keys, with a value of another type under each."""
    if isinstance(value, dict):
        return {key: mistype(each) for key, each in value.items()}
    if isinstance(value, list):
        return "list"
    return 7 if isinstance(value, str) else ["wrong"]


async def _reset(rule, request, work):
    link.reset(request.transport)
    return web.Response()


async def _stall(rule, request, work):
    await rule.hold()
    return await work()


async def _work_unseen(request, work):
    request["unseen"] = True
    return await work()


async def _stall_reply(rule, request, work):
    response = await work()
    await rule.hold()
    return response


async def _lost_reply(rule, request, work):
    await _work_unseen(request, work)
    return await _reset(rule, request, work)


async def _status(rule, request, work):
    headers = {header: str(rule.details[name]) for name, header in
               (("retry_after", "Retry-After"), ("location", "Location")) if name in rule.details}
    raise Refusal(rule.details.get("status", 500), rule.details.get("code", "INTERNAL_ERROR"),
                  rule.details.get("message", "injected fault"), headers)


async def _slow_error(rule, request, work):
    await _stall_reply(rule, request, lambda: _work_unseen(request, work))
    raise Refusal(502, "BAD_GATEWAY", "injected fault")


async def _rate_limited(rule, request, work):
    rule.details = {"status": 429, "code": "RATE_LIMITED", "retry_after": 1, **rule.details}
    await _status(rule, request, work)


async def _html(rule, request, work):
    return web.Response(text="<html><body>\n<h1>Gateway</h1>\n</body></html>\n",
                        content_type="text/html", status=rule.details.get("status", 200))


async def _reply(rule, request, work):
    text = rule.details["text"]
    streamed = request["entry"]["route"] == "stream"
    return web.Response(text=text if isinstance(text, str) else json.dumps(text),
                        content_type="text/event-stream" if streamed else "application/json",
                        status=rule.details.get("status", 200))


async def _truncated(rule, request, work):
    response = await _work_unseen(request, work)
    response.body = response.body[:len(response.body) // 2]
    return response


async def _wrong_type(rule, request, work):
    response = await _work_unseen(request, work)
    if response.content_type == "application/json":
        response.text = json.dumps(mistype(json.loads(response.text)))
    elif response.content_type == "text/event-stream":
        response.text = re.sub(
            "(?m)^data: (.*)", lambda data: "data: " + json.dumps(mistype(json.loads(data[1]))),
            response.text)
    return response


async def _endless(rule, request, work):
    response = web.StreamResponse(status=rule.details.get("status", 200))
    await response.prepare(request)
    await response.write(rule.details.get("text", "").encode())
    while request.transport and not request.transport.is_closing():
        await response.write(b"x" * 65536)
        await asyncio.sleep(0)
    return response


async def _then_refuse(rule, request, work):
    server = request.app["service"].link
    server.refuse_new()
    rule.task = asyncio.create_task(server.up_after_refusal())
    return await work()


async def _cut(rule, request, work):
    request["cut_after"] = rule.details.get("after", 1)
    return await work()


async def _close(rule, request, work):
    request["close_code"] = rule.details["code"]
    return await work()


ACTIONS = {
    "reset": _reset, "stall": _stall, "stall_reply": _stall_reply, "lost_reply": _lost_reply,
    "status": _status, "429": _rate_limited, "html": _html, "reply": _reply,
    "truncated": _truncated, "wrong_type": _wrong_type, "cut": _cut, "close": _close,
    "endless": _endless, "then_refuse": _then_refuse, "slow_error": _slow_error,
}


class Rule:
    """Spoils `count` matching requests (all of them if 0), from the `nth` on."""

    def __init__(self, action, nth=1, count=0, **options):
        self.action = ACTIONS[action]
        self.nth, self.count, self.seen = nth, count, 0
        self.details = {name: options.pop(name) for name in DETAILS if name in options}
        self.filters = check_filters(options)
        self.released = asyncio.Event()

    def takes(self, entry):
        if not matches(entry, self.filters):
            return False
        self.seen += 1
        return self.seen >= self.nth and (not self.count or self.seen < self.nth + self.count)

    async def hold(self):
        try:
            await asyncio.wait_for(self.released.wait(), self.details.get("seconds"))
        except asyncio.TimeoutError:
            pass


class Faults:
    def __init__(self):
        self.rules = []
        self.injected = 0

    def clear(self):
        """Drops every rule, and lets stalled requests go on."""
        while self.rules:
            self.rules.pop().released.set()

    async def apply(self, request, work):
        takers = [rule for rule in self.rules if rule.takes(request["entry"])]
        if not takers:
            return await work()
        self.injected += 1
        request["entry"]["spoilt"] = True
        return await takers[0].action(takers[0], request, work)
