"""Objects and errors, in the shape that the dialect asks for."""
from aiohttp import web


class Refusal(Exception):
    def __init__(self, status, code, message, headers=None):
        super().__init__(message)
        self.status, self.code, self.message, self.headers = status, code, message, headers


def object_reply(request, fields, status=200):
    wrapped = request.app["service"].dialect.envelope == "wrapped"
    return web.json_response({"data": fields} if wrapped else fields, status=status)


def error_reply(request, refusal):
    dialect = request.app["service"].dialect
    code = refusal.code.lower() if dialect.error_codes == "lower" else refusal.code
    message = refusal.message
    body = {
        "object": {"error": {"code": code, "message": message, "details": None,
                             "request_id": request["entry"]["request_id"]}},
        "auth": {"error": {"type": "api_error", "code": code}},
        "text": {"error": message, "code": code},
        "flat": {"message": message, "code": code},
        "detail": {"detail": message},
        "errors": {"errors": [{"code": code, "message": message}]},
        "plain": message,
        "empty": "",
    }[dialect.error_body]
    if isinstance(body, str):
        return web.Response(text=body, status=refusal.status, headers=refusal.headers)
    return web.json_response(body, status=refusal.status, headers=refusal.headers)


def common_headers(request):
    return {"X-Request-Id": request["entry"]["request_id"], **request.app["service"].rate.headers()}
