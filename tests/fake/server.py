"""A scriptable stand-in for the MIOSA service, on loopback. See docs/testing.md.

Once it listens it prints one line: the API's base URL, the control port and the valid key.
"""
import argparse
import asyncio
import logging
import pathlib
import signal

from aiohttp import web

import commands
import control
import files
import gate
import lifecycle
import listing
import previews
import reports
import snapshots
import terminals
import tls
from service import Service

BODY_LIMIT = 4 << 20


def parse_arguments(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=pathlib.Path, help="for guests' files and ca.pem")
    parser.add_argument("--tls", choices=tls.KINDS, default="none")
    parser.add_argument("--side-tls", choices=tls.KINDS,
                        help="for the second port (default: the same as --tls)")
    return parser.parse_args(words)


def make_app():
    app = web.Application(middlewares=[gate.gate], client_max_size=BODY_LIMIT)
    for module in (listing, lifecycle, commands, terminals, files, reports, previews, snapshots):
        app.add_routes(module.routes)
    return app


async def serve(arguments):
    service = Service(arguments.directory.resolve())
    service.add({"name": "demo"})

    app = make_app()
    app["service"] = service
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()

    kinds = (arguments.tls, arguments.side_tls or arguments.tls)
    contexts = {kind: tls.context(kind, service.directory) for kind in set(kinds)}
    await service.link.start(runner.server, *(contexts[kind] for kind in kinds))
    control_port = await control.start(service)

    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    print(service.link.origin("same", "http") + "/api/v1", control_port, service.key, flush=True)
    await stop.wait()
    for sandbox in service.sandboxes.values():
        sandbox.guest.processes.kill_all()
    for image in service.images.values():
        image.discard()


def main(words):
    for logger in ("asyncio", "aiohttp"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    asyncio.run(serve(parse_arguments(words)))
