"""socket_probe URL BEARER [AWAITED]: sends stdin, once the output holds AWAITED.

Copies output to stdout. At the end, prints the close code on stderr: 1006 if there was none. On
SIGUSR1 it pings, and "pong" goes to stderr too.
"""
import asyncio
import signal
import sys

import aiohttp

FRAME_MAX = 4096


async def main(url, bearer, awaited=""):
    typed, seen = sys.stdin.buffer.read(), b""
    async with aiohttp.ClientSession() as session, session.ws_connect(
            url, protocols=["miosa-terminal-v1"], autoping=False, max_msg_size=0,
            headers={"Authorization": "Bearer " + bearer}) as socket:
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGUSR1, lambda: asyncio.create_task(socket.ping()))
        while True:
            if typed and awaited.encode() in seen:
                for start in range(0, len(typed), FRAME_MAX):
                    await socket.send_bytes(typed[start:start + FRAME_MAX])
                typed = b""
            frame = await socket.receive()
            if frame.type == aiohttp.WSMsgType.BINARY:
                seen += frame.data if typed else b""
                sys.stdout.buffer.write(frame.data)
                sys.stdout.flush()
            elif frame.type == aiohttp.WSMsgType.PONG:
                print("pong", file=sys.stderr)
            elif frame.type != aiohttp.WSMsgType.TEXT:
                break
        print(frame.data if frame.type == aiohttp.WSMsgType.CLOSE else 1006, file=sys.stderr)


asyncio.run(main(*sys.argv[1:]))
