"""The calls that only look."""
import math

from aiohttp import web

from replies import object_reply
from service import SANDBOX, SANDBOXES, sandbox_of, service_of

routes = web.RouteTableDef()


@routes.get("/api/v1/whoami", name="whoami")
async def whoami(request):
    return object_reply(request, {"user_id": "user-1", "tenant_id": "tenant-1"})


@routes.get(SANDBOX, name="get")
async def get(request):
    return object_reply(request, sandbox_of(request).fields)


@routes.get(SANDBOXES, name="list")
async def list_sandboxes(request):
    service, query = service_of(request), request.query
    hidden = []
    if service.dialect.destroyed == "hidden":
        hidden.append("destroyed")
    if query.get("include_errored") != "true":
        hidden.append("error")
    rows = [each.fields for each in reversed(service.sandboxes.values())
            if each.state not in hidden]

    shape = service.dialect.list_shape
    if shape == "data":
        return web.json_response({"data": rows})
    page = int(query.get("page", 1))
    size = min(int(query.get("limit", 50) if shape == "meta" else query.get("page_size", 20)), 100)
    paging = {"page": page, "total": len(rows)}
    if shape == "meta":
        paging.update(limit=size, total_pages=math.ceil(len(rows) / size),
                      has_next_page=page * size < len(rows))
    else:
        paging.update(page_size=size)
    return web.json_response({"data": rows[(page - 1) * size:page * size], shape: paging})
