"""Servers of several shapes, without probes. Usage: servers.py SHAPE PORT [ARGUMENT...]

A request is a line. One that begins with "sleep" takes STALL_SECONDS.
"""

import asyncio
import contextlib
import os
import queue
import select
import selectors
import signal
import socket
import ssl
import sys
import threading
import time

STALL_SECONDS = 0.3


def work(request):
    if request.startswith(b"sleep"):
        time.sleep(STALL_SECONDS)
    return b"done\n"


def each_client(listener, serve):
    while True:
        threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()


def slow_to_start(listener):
    """A connection whose request begins with "late" gets its thread only after a stall."""
    while True:
        client, _ = listener.accept()
        if client.recv(4, socket.MSG_PEEK) == b"late":
            time.sleep(STALL_SECONDS)
        threading.Thread(target=serve_lines, args=[client], daemon=True).start()


def serve_lines(client, answer=work):
    with client, contextlib.suppress(OSError):
        while request := client.recv(65536):
            if request.startswith(b"halves"):
                client.sendall(b"do")
                time.sleep(STALL_SECONDS)
                client.sendall(b"ne\n")
            elif b"endless" in request:
                while client.send(b"more\n"):
                    time.sleep(0.0001)
            elif request.startswith(b"GET"):
                client.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                time.sleep(STALL_SECONDS)
                client.sendall(b"HTTP/1.1 408 Request Timeout\r\n\r\n")
            elif b"unanswered" in request or request == b"QUIT\r\n":
                continue
            elif b"shut" in request:
                client.shutdown(socket.SHUT_WR)
            elif request.startswith(b"give up"):
                time.sleep(STALL_SECONDS)
                return
            else:
                client.sendall(answer(request))


def threads(listener):
    each_client(listener, serve_lines)


def greeting(listener):
    each_client(listener, lambda client: (client.sendall(b"hello\n"), serve_lines(client)))


def forking(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                serve_lines(client)
                os._exit(0)


def tls(listener, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    def serve(client):
        with context.wrap_socket(client, server_side=True) as secure:
            while (request := secure.recv(65536)) not in (b"", b"goodbye"):
                if request.startswith(b"PRI"):
                    secure.sendall(bytes(9 + 6 * 3 + 13))  # as long as HTTP/2's settings
                elif request in (b"ok", b"say ok"):
                    secure.sendall(b"ok")
                elif request == b"zz":
                    secure.sendall(work(b"sleep"))
                elif b"unanswered" not in request:
                    secure.sendall(work(request))
            time.sleep(STALL_SECONDS)
            secure.unwrap()

    each_client(listener, serve)


def reading_ahead(listener, certificate, tickets):
    """TLS as nginx has it: all that has come is read at once, and each record is a write."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.num_tickets = int(tickets)

    def serve(client):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        secure = context.wrap_bio(incoming, outgoing, server_side=True)

        def flush():
            while head := outgoing.read(5):
                client.sendall(head + outgoing.read(int.from_bytes(head[3:], "big")))

        with client:
            while incoming.write(client.recv(65536)):
                with contextlib.suppress(ssl.SSLWantReadError):
                    request = secure.read(65536)
                    flush()
                    if b"unanswered" not in request:
                        secure.write(work(request))
                flush()

    each_client(listener, serve)


def wary(listener):
    """It does not work for a client that has left, and learns of that without a read."""

    def serve(client):
        waits = select.poll()
        waits.register(client, select.POLLRDHUP)
        with client:
            client.recv(64)
            waits.poll()

    each_client(listener, serve)


def caller_of(port):
    backend = socket.create_connection(("127.0.0.1", int(port)))

    def call(request):
        for part in (b"first\n", request):
            backend.sendall(part)
            reply = backend.recv(64)
        return reply

    return call


def proxy(listener, backend_port):
    each_client(listener, lambda client: serve_lines(client, caller_of(backend_port)))


def pool(listener, backend_port=None):
    """One thread reads, and another answers."""
    jobs = queue.SimpleQueue()

    def worker():
        answer = caller_of(backend_port) if backend_port else work
        while True:
            client, request = jobs.get()
            client.sendall(answer(request))

    threading.Thread(target=worker, daemon=True).start()
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
            elif request := key.fileobj.recv(65536):
                jobs.put((key.fileobj, request))
            else:
                selector.unregister(key.fileobj).fileobj.close()


def loop(listener, backend_port=None):
    subscribers = []

    async def answer(request, writer, backend):
        if request.startswith(b"timer"):
            asyncio.get_running_loop().call_later(0.01, stall)
        elif request.startswith(b"await"):
            await asyncio.sleep(STALL_SECONDS)
        elif request.startswith(b"subscribe"):
            subscribers.append(writer)
        elif request.startswith(b"publish"):
            subscribers[0].write(b"news\n")
        elif request.startswith(b"large"):
            writer.write(bytes(20_000_000))
        if backend:
            backend[1].write(request)
            writer.write(await backend[0].readline())
        else:
            writer.write(work(request))

    def stall():
        open("stalling", "w").close()
        time.sleep(STALL_SECONDS)

    async def serve(reader, writer):
        backend = backend_port and await asyncio.open_connection("127.0.0.1", backend_port)
        tasks = []
        while request := await reader.readline():
            tasks.append(asyncio.create_task(answer(request, writer, backend)))
        writer.close()

    async def main():
        await (await asyncio.start_server(serve, sock=listener)).serve_forever()

    asyncio.run(main())


def probed(listener):
    import whylate

    ids = iter(range(1, 10**6))

    def answer(request):
        id = next(ids)
        whylate.stamp("parse", id)
        reply = work(request)
        whylate.stamp("parsed", id)
        return reply

    each_client(listener, lambda client: serve_lines(client, answer))


if __name__ == "__main__":
    shape, place, *arguments = sys.argv[1:]
    if place.isdigit():
        listening = socket.create_server(("127.0.0.1", int(place)))
    else:
        listening = socket.create_server(place, family=socket.AF_UNIX)
    globals()[shape](listening, *arguments)
