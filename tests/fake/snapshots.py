"""Snapshots; image.py says what they hold. A restore heeds no idempotency key."""
import asyncio
import uuid

from aiohttp import web

import lifecycle
from image import Image
from replies import Refusal, object_reply
from sandbox import CREATED
from service import SANDBOX, needs, running_sandbox_of, sandbox_of, service_of

routes = web.RouteTableDef()
EXPIRES = "2026-02-01T03:04:05Z"


def _find(request):
    for snapshot in sandbox_of(request).snapshots:
        if snapshot["id"] == request.match_info["snapshot"]:
            return snapshot
    raise Refusal(404, "NOT_FOUND", "no such snapshot")


@routes.get(SANDBOX + "/snapshots", name="snapshots")
async def list_snapshots(request):
    needs(request, "snapshots")
    return web.json_response({"data": sandbox_of(request).snapshots})


@routes.post(SANDBOX + "/snapshots", name="snapshot")
async def take(request):
    needs(request, "snapshots")
    sandbox, service = running_sandbox_of(request), service_of(request)
    is_kept = request["json"].get("keep") is True and service.dialect.snapshot_keep == "honoured"
    snapshot = {"id": str(uuid.uuid4()), "comment": request["json"].get("comment"),
                "status": "creating", "created_at": CREATED,
                "expires_at": None if is_kept else EXPIRES}
    service.images[snapshot["id"]] = Image(service, sandbox)
    sandbox.snapshots.append(snapshot)
    asyncio.get_running_loop().call_later(
        service.dialect.snapshot_delay, snapshot.update, {"status": service.dialect.snapshot_end})
    return object_reply(request, snapshot, 201)


@routes.delete(SANDBOX + "/snapshots/{snapshot}", name="unsnapshot")
async def delete(request):
    sandbox_of(request).snapshots.remove(_find(request))
    service_of(request).images.pop(request.match_info["snapshot"]).discard()
    return web.json_response({"deleted": True})


@routes.post(SANDBOX + "/restore/{snapshot}", name="restore")
async def restore(request):
    snapshot, service = _find(request), service_of(request)
    if snapshot["status"] != "ready":
        raise Refusal(409, "SNAPSHOT_NOT_READY", "the snapshot is not ready")
    sandbox = lifecycle.make_copy(request, sandbox_of(request))
    service.images[snapshot["id"]].boot(sandbox)
    if service.dialect.snapshot_timeouts == "saved":
        sandbox.fields.update(service.images[snapshot["id"]].timeouts)
    if service.dialect.restore_origin:
        sandbox.fields["snapshot_id"] = snapshot["id"]
    return object_reply(request, sandbox.fields, 201)
