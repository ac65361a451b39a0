"""Reading and writing a guest's pipes and PTYs, with backpressure."""
import asyncio
import errno
import os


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
