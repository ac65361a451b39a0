"""What listens in a guest, and the URLs of its ports."""
import secrets

from aiohttp import web

from replies import Refusal, object_reply
from service import SANDBOX, needs, running_sandbox_of, sandbox_of, service_of, woken_sandbox_of

routes = web.RouteTableDef()


@routes.get(SANDBOX + "/ports", name="ports")
async def ports(request):
    """Whether this wakes a sandbox is not known, so here it does."""
    needs(request, "previews")
    rows = woken_sandbox_of(request).fields.get("ports", [])
    return web.json_response({"count": len(rows), "ports": rows})


@routes.get(SANDBOX + "/previews", name="previews")
async def list_previews(request):
    needs(request, "previews")
    key = service_of(request).dialect.preview_list
    return web.json_response({key: sandbox_of(request).previews})


@routes.post(SANDBOX + "/previews", name="publish")
async def publish(request):
    needs(request, "previews")
    sandbox, asked = running_sandbox_of(request), request["json"]
    is_heeded = service_of(request).dialect.preview_visibility == "honoured"
    preview = {"id": "pv_" + secrets.token_hex(4), "port": asked["port"], "state": "active",
               "url": f"https://{asked['port']}-{sandbox.id[:8]}.preview.test",
               "visibility": asked.get("visibility", "public") if is_heeded else "public"}
    sandbox.previews.append(preview)
    return object_reply(request, preview, 201)


@routes.delete(SANDBOX + "/previews/{preview}", name="unpublish")
async def unpublish(request):
    for preview in sandbox_of(request).previews:
        if (preview["id"], preview["state"]) == (request.match_info["preview"], "active"):
            preview["state"] = "deleted"
            return web.json_response({"deleted": True})
    raise Refusal(404, "NOT_FOUND", "no such preview")
