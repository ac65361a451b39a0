"""Creating, admitting to and deleting terminals. session.py runs an admitted socket."""
import asyncio
import secrets
import time

from aiohttp import web

from replies import Refusal
from service import SANDBOX, SANDBOXES, running_sandbox_of, service_of, woken_sandbox_of
from session import SUBPROTOCOL, Session

routes = web.RouteTableDef()
CLOSE_CODES = {401: 4001, 403: 4003, 404: 4004, 409: 4009, 429: 4013}


class Terminal:
    def __init__(self, sandbox, asked, told):
        self.id = secrets.token_hex(8)
        self.token = "stream_" + secrets.token_hex(12)
        self.sandbox = sandbox
        self.asked = asked  # the body of the create call
        self.told = told  # False if a fault kept the id from the client
        self.steps = asyncio.Queue()  # see Session.play


@routes.post(SANDBOX + "/terminal", name="terminal")
async def create(request):
    if service_of(request).dialect.also_wakes == "terminal":
        woken_sandbox_of(request)
    service, sandbox = service_of(request), running_sandbox_of(request)
    dialect = service.dialect
    if "shell" in request["json"] and "command" in request["json"]:
        raise Refusal(422, "VALIDATION_ERROR", "give shell or command, not both")
    terminal = Terminal(sandbox, request["json"], told=not request.get("unseen"))
    service.terminals[terminal.id] = terminal
    origin = dialect.ws_origin or service.link.origin(dialect.ws_at, "ws")
    query = f"?session_id={terminal.id}&region=test" if dialect.ws_query else ""
    fields = {"session_id": terminal.id, "expires_at": int(time.time()) + 60,
              "ws_url": f"{origin}{SANDBOXES}/{sandbox.id}/terminal/stream{query}"}
    if dialect.ws_token:
        fields["stream_auth"] = terminal.token
    return web.json_response(fields, status=201)


def _admit(request):
    service = service_of(request)
    sessions = request.query.getall("session_id", [])
    terminal = service.terminals.get(sessions[0]) if len(sessions) == 1 else None
    if not terminal:
        raise Refusal(404, "NOT_FOUND", "no such session")
    if SUBPROTOCOL not in request.headers.get("Sec-WebSocket-Protocol", ""):
        raise Refusal(400, "MISSING_PARAM", "the subprotocol is required")
    accepted = {"token": [terminal.token], "key": [service.key],
                "either": [terminal.token, service.key]}[service.dialect.ws_auth]
    if request.headers.get("Authorization", "").removeprefix("Bearer ") not in accepted:
        raise Refusal(401, "UNAUTHORIZED", "the credential is not valid")
    running_sandbox_of(request)
    in_sandbox = sum(each.sandbox is terminal.sandbox for each in service.terminals.values())
    if len(service.terminals) > service.dialect.terminal_limit \
            or in_sandbox > service.dialect.sandbox_terminal_limit:
        raise Refusal(429, "TERMINAL_LIMIT_REACHED", "too many terminals")
    return terminal


@routes.get(SANDBOX + "/terminal/stream", name="socket")
async def connect(request):
    if request.get("unseen"):
        return web.Response(text="no upgrade")
    try:
        terminal = _admit(request)
    except Refusal as refusal:
        if service_of(request).dialect.ws_refusal == "status" or refusal.status not in CLOSE_CODES:
            raise
        request["close_code"] = CLOSE_CODES[refusal.status]
    if "close_code" in request:
        return await Session(request, None).refuse(request["close_code"])
    return await Session(request, terminal).run()


@routes.delete(SANDBOX + "/terminal/{session}", name="terminal_delete")
async def delete(request):
    terminal = service_of(request).terminals.pop(request.match_info["session"], None)
    if not terminal:
        raise Refusal(404, "NOT_FOUND", "no such session")
    terminal.steps.put_nowait("close:1000")
    return web.json_response({"deleted": True})
