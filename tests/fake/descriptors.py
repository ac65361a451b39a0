"""Reading and writing a guest's pipes and PTYs, with backpressure."""
import asyncio
import errno
import os
import select
import time


async def _ready(add, remove, descriptor, *others):
    ready = asyncio.get_running_loop().create_future()
    add(descriptor, lambda: ready.done() or ready.set_result(None))
    try:
        await asyncio.wait([ready, *others], return_when=asyncio.FIRST_COMPLETED)
    finally:
        remove(descriptor)


async def chunks(descriptor, exited=None):
    """Yields output until its end, or until the task `exited` is done and none is waiting."""
    loop = asyncio.get_running_loop()
    os.set_blocking(descriptor, False)
    while True:
        was_over = exited and exited.done()
        try:
            chunk = os.read(descriptor, 65536)
        except BlockingIOError:
            if was_over:
                return
            await _ready(loop.add_reader, loop.remove_reader, descriptor, *filter(None, [exited]))
            continue
        except OSError as error:
            if error.errno == errno.EIO:  # a PTY's end of file
                return
            raise
        if not chunk:
            return
        yield chunk
        await asyncio.sleep(0)


async def until_read(slave_path, seconds):
    """Waits for a PTY's program to take its input, which a hang-up would drop."""
    slave = os.open(slave_path, os.O_RDONLY | os.O_NOCTTY)
    waiting, deadline = select.poll(), time.monotonic() + seconds
    waiting.register(slave, select.POLLIN)
    while waiting.poll(0) == [(slave, select.POLLIN)] and time.monotonic() < deadline:
        await asyncio.sleep(0.001)
    os.close(slave)


async def write_all(descriptor, data):
    loop = asyncio.get_running_loop()
    while data:
        try:
            data = data[os.write(descriptor, data):]
        except BlockingIOError:
            await _ready(loop.add_writer, loop.remove_writer, descriptor)
        except OSError as error:
            if error.errno == errno.EIO:  # nobody is left to read it
                return
            raise
