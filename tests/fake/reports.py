"""Costs, processes and the account's stream of events. None is activity, and none wakes."""
import asyncio
import json

from aiohttp import web

from replies import Refusal, object_reply
from service import SANDBOX, needs, sandbox_of, service_of, woken_sandbox_of

routes = web.RouteTableDef()
USAGE = ("runtime_sec", "estimated_cost_cents", "billing_rate_cents_per_hour",
         "paused_rate_cents_per_hour", "network_ingress_bytes", "network_egress_bytes")
HEARTBEAT = 15
SPENDING_ROWS_MAX = 1000


@routes.get(SANDBOX + "/usage", name="usage")
async def usage(request):
    needs(request, "usage")
    sandbox, dialect = sandbox_of(request), service_of(request).dialect
    if (dialect.also_wakes if sandbox.asleep else dialect.also_activity) == "usage":
        woken_sandbox_of(request)
    figures = {name: sandbox.fields[name] for name in USAGE if name in sandbox.fields}
    return object_reply(request, {
        "sandbox_id": sandbox.id, "state": sandbox.state, "runtime_sec": 60,
        "estimated_cost_cents": 0, "billing_rate_cents_per_hour": 8.93,
        "network_ingress_bytes": None, "network_egress_bytes": None, **figures})


@routes.get("/api/v1/credits/balance", name="credit")
async def credit(request):
    needs(request, "usage")
    return web.json_response({"balance_credits": service_of(request).dialect.credit})


@routes.get("/api/v1/usage", name="spending")
async def spending(request):
    needs(request, "usage")
    if request.query.get("period") != "mtd":
        raise Refusal(422, "VALIDATION_ERROR", "the fake knows only this month")
    shape = service_of(request).dialect.spending
    cents = [each.fields.get("estimated_cost_cents", 0)
             for each in service_of(request).sandboxes.values()]
    # The default group is external_user_id, which no sandbox here has.
    if shape == "empty" or request.query.get("group_by") != "workspace_id":
        cents = []
    if shape == "capped":
        cents = [1] * SPENDING_ROWS_MAX
    if shape == "data":
        return web.json_response({"data": [{"total_usd": each / 100} for each in cents]})
    return web.json_response({"results": [{"credit_cents": each} for each in cents]})


@routes.get(SANDBOX + "/top", name="top")
async def top(request):
    needs(request, "top")
    sandbox = sandbox_of(request)
    rows = sandbox.fields.get("top") or [
        {"pid": pid, "cpu_percent": 0.0, "rss_kb": 1024, "command": command}
        for pid, command in sandbox.guest.processes.commands().items()]
    return object_reply(request, {"live": sandbox.state == "running", "processes": rows,
                                  "sandbox_state": sandbox.state})


@routes.get("/api/v1/events/stream", name="events")
async def events(request):
    needs(request, "events")
    listeners, queue = service_of(request).listeners, asyncio.Queue()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    listeners.append((queue, request.transport))
    try:
        while True:
            try:
                event = await asyncio.wait_for(queue.get(), HEARTBEAT)
                text = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            except asyncio.TimeoutError:
                text = ": heartbeat\n\n"
            await response.write(text.encode())
    finally:
        listeners[:] = [each for each in listeners if each[0] is not queue]
