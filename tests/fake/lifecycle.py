"""Creating, pausing, resuming, forking and destroying sandboxes."""
import asyncio

from aiohttp import web

from image import Image
from replies import Refusal, object_reply
from sandbox import SIZES
from service import (SANDBOX, SANDBOXES, running_sandbox_of, sandbox_of, service_of,
                     woken_sandbox_of)

routes = web.RouteTableDef()
SETTABLE = ("name", "size", "template_id", "timeout_sec", "idle_timeout_sec", "persistent",
            "always_on", "metadata")


def _move_through(service, sandbox, passage, delay, goal):
    def finish():
        if sandbox.state == passage:
            service.move(sandbox, goal)

    service.move(sandbox, passage if delay else goal)
    asyncio.get_running_loop().call_later(delay, finish)


def _start(service, sandbox):
    _move_through(service, sandbox, "starting", service.dialect.start_delay, "running")


def _halt(request, sandbox, passage, goal):
    service = service_of(request)
    _move_through(service, sandbox, passage, service.dialect.halt_delay, goal)
    return _state_reply(request, sandbox)


def _check_timeout(seconds):
    if not isinstance(seconds, int) or not 1 <= seconds <= 86400:
        raise Refusal(422, "VALIDATION_ERROR", "timeout_sec must be from 1 to 86400")


def _check_name(service, name):
    if name and any(each.fields["name"] == name for each in service.living()):
        raise Refusal(409, "NAME_TAKEN", "the name has already been taken")


def _make(request, inherited):
    service = service_of(request)
    fields = {name: value for name, value in {**inherited, **request["json"]}.items()
              if name in SETTABLE}
    _check_timeout(fields.get("timeout_sec", 3600))
    if fields.get("size", "small") not in SIZES:
        raise Refusal(422, "VALIDATION_ERROR", "unknown size")
    if len(service.living()) >= service.dialect.sandbox_limit:
        raise Refusal(429, "SANDBOX_LIMIT_REACHED", "the plan allows no more sandboxes")
    _check_name(service, fields.get("name"))
    sandbox = service.add(fields)
    _start(service, sandbox)
    return sandbox


def _needs_full_runtime(sandbox):
    if sandbox.fields["runtime"] == "soma":
        raise Refusal(422, "VALIDATION_ERROR", "this runtime cannot do that")
    return sandbox


def _state_reply(request, sandbox, status=200):
    return object_reply(request, {"id": sandbox.id, "state": sandbox.state}, status)


@routes.post(SANDBOXES, name="create")
async def create(request):
    if service_of(request).dialect.create_name == "ignored":
        request["json"] = {**request["json"], "name": None}
    return object_reply(request, _make(request, {}).fields, 201)


def make_copy(request, source):
    if service_of(request).dialect.fork_name == "ignored":
        request["json"] = {**request["json"], "name": None}
    return _make(request, {**source.fields, "name": None})


@routes.post(SANDBOX + "/fork", name="fork")
async def fork(request):
    source = _needs_full_runtime(running_sandbox_of(request))
    sandbox = make_copy(request, source)
    Image(service_of(request), source).boot(sandbox)
    return object_reply(request, sandbox.fields, 201)


@routes.patch(SANDBOX, name="patch")
async def patch(request):
    sandbox, name = sandbox_of(request), request["json"].get("name")
    dialect = service_of(request).dialect
    if sandbox.asleep and dialect.also_wakes == "patch":
        woken_sandbox_of(request)
    if dialect.patch_asleep == "refused":
        running_sandbox_of(request)
    if name != sandbox.fields["name"]:
        _check_name(service_of(request), name)
    heeded = SETTABLE if dialect.patch == "honoured" else ()
    sandbox.fields.update({key: value for key, value in request["json"].items() if key in heeded})
    return object_reply(request, sandbox.fields)


@routes.post(SANDBOX + "/pause", name="pause")
async def pause(request):
    sandbox = _needs_full_runtime(running_sandbox_of(request))
    return _halt(request, sandbox, "pausing", "paused")


@routes.post(SANDBOX + "/stop", name="stop")
async def stop(request):
    sandbox = sandbox_of(request)
    if sandbox.state != "paused":
        running_sandbox_of(request)
    return _halt(request, sandbox, "stopping", "stopped")


@routes.post(SANDBOX + "/resume", name="resume")
async def resume(request):
    sandbox = sandbox_of(request)
    if not sandbox.asleep:
        raise Refusal(409, "INVALID_STATE", "sandbox is " + sandbox.state)
    _start(service_of(request), sandbox)
    return _state_reply(request, sandbox, 202 if sandbox.state == "starting" else 200)


@routes.post(SANDBOX + "/extend", name="extend")
async def extend(request):
    sandbox, seconds = sandbox_of(request), request["json"].get("timeout_sec")
    _check_timeout(seconds)
    seconds = min(seconds, service_of(request).dialect.timeout_cap)
    sandbox.fields.update(timeout_sec=seconds, timeout_remaining_ms=seconds * 1000)
    sandbox.restart_clock()
    return object_reply(request, {"id": sandbox.id, "timeout_sec": seconds})


@routes.delete(SANDBOX, name="destroy")
async def destroy(request):
    return _halt(request, sandbox_of(request), "destroying", "destroyed")
