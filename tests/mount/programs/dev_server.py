"""dev_server serve: shows index.html, and tells WebSockets of each change to that very inode.

dev_server watch PORT: prints what such a WebSocket says.
"""
import asyncio
import os
import sys

import aiohttp
from aiohttp import web


async def page(request):
    return web.FileResponse("index.html")


async def reloads(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    with open("index.html") as file:
        shown = None
        while not socket.closed:
            text = os.pread(file.fileno(), 4096, 0).decode().strip()
            if text and text != shown:
                await socket.send_str(shown := text)
            await asyncio.sleep(0.02)
    return socket


async def watch(port):
    async with aiohttp.ClientSession() as session:
        async for message in await session.ws_connect(f"http://localhost:{port}/reloads"):
            print(message.data, flush=True)


if sys.argv[1] == "watch":
    asyncio.run(watch(sys.argv[2]))
else:
    app = web.Application()
    app.add_routes([web.get("/", page), web.get("/reloads", reloads)])
    web.run_app(app, host="127.0.0.1", port=3000)
