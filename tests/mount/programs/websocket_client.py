"""websocket_client URL BEARER INPUT: types INPUT, then prints every frame and the close code."""
import asyncio
import sys

import aiohttp


async def main(url, bearer, typed):
    async with aiohttp.ClientSession() as session, session.ws_connect(
            url, protocols=["miosa-terminal-v1"],
            headers={"Authorization": "Bearer " + bearer}) as socket:
        await socket.send_json({"type": "resize", "cols": 132, "rows": 43})
        await socket.send_bytes(typed.encode())
        async for frame in socket:
            sys.stdout.write(frame.data if isinstance(frame.data, str) else frame.data.decode())
        print("\nclosed", socket.close_code, socket.protocol)


asyncio.run(main(*sys.argv[1:]))
