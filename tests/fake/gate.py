"""What every request passes through: the log, faults, the key, the rate limit, idempotency."""
import asyncio
import json
import traceback

from aiohttp import web

import link
from replies import Refusal, common_headers, error_reply
from service import service_of


def _credential(request):
    service = service_of(request)
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if bearer == service.key:
        return "key"
    if any(bearer == terminal.token for terminal in service.terminals.values()):
        return "token"
    return "other" if bearer else "none"


async def _record(request):
    service = service_of(request)
    route = request.match_info.route.name or "unknown"
    sandbox = service.sandboxes.get(request.match_info.get("id"))
    body = "" if route == "upload" else (await request.read()).decode(errors="replace")
    request["entry"] = {
        "request_id": f"req-{len(service.log) + 1}", "route": route, "method": request.method,
        "path": request.path_qs, "sandbox": request.match_info.get("id"),
        "name": sandbox and sandbox.fields["name"], "at": service.link.place_of(request.transport),
        "credential": _credential(request), "headers": dict(request.headers), "body": body,
        "answer": None,
    }
    service.log.append(request["entry"])


def _parse_body(request):
    try:
        request["json"] = json.loads(request["entry"]["body"] or "{}")
    except ValueError:
        raise Refusal(400, "INVALID_BODY", "the body is not JSON")


async def _once(request, handler):
    """Answers a repeated idempotency key with the first answer."""
    key = request.headers.get("Idempotency-Key")
    if not key or request["entry"]["route"] not in ("create", "fork", "publish", "snapshot"):
        return await handler(request)
    known = service_of(request).idempotent
    if key not in known:
        asked = request["json"]
        response = await handler(request)
        known[key] = (asked, response.status, response.text)
    asked, status, text = known[key]
    if asked != json.loads(request["entry"]["body"] or "{}"):
        raise Refusal(409, "IDEMPOTENCY_PAYLOAD_MISMATCH", "the key was used for another body")
    return web.json_response(text=text, status=status)


async def _admit(request, handler):
    entry = request["entry"]
    if entry["route"] == "unknown":
        raise Refusal(404, "NOT_FOUND", "no such route")
    if entry["route"] != "socket":
        if entry["credential"] != "key":
            raise Refusal(401, "invalid_token", "the key is not valid")
        service_of(request).rate.take()
    _parse_body(request)
    return await _once(request, handler)


async def _or_error(request, pending):
    try:
        return await pending
    except Refusal as refusal:
        return error_reply(request, refusal)
    except ConnectionError:
        return web.Response()
    except Exception:
        # The harness fails a case when anything reaches stderr.
        traceback.print_exc()
        return web.Response(status=500)


async def _answer(request, handler):
    service = service_of(request)
    response = web.Response()
    if service.link.passing.is_set():
        response = await _or_error(request, service.faults.apply(
            request, lambda: _or_error(request, _admit(request, handler))))
        request["entry"]["answer"] = response.status
    if not service.link.passing.is_set():
        await service.link.passing.wait()
        link.reset(request.transport)
    if not response.prepared:
        response.headers.update(common_headers(request))
    return response


_answering = set()


@web.middleware
async def gate(request, handler):
    await _record(request)
    # As on a real server, work that has begun goes on when its client leaves.
    task = asyncio.create_task(_answer(request, handler))
    _answering.add(task)
    task.add_done_callback(_answering.discard)
    return await asyncio.shield(task)
