"""The loopback proxy of `tersely wrap codex`. It changes tool results on their way up, and nothing on the way down.

Credentials pass through in their headers, and are never read, stored or logged.
"""

import asyncio
import contextlib
import os
import secrets
import socket
import ssl
import threading
import urllib.request
import weakref
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, Self, TypeVar

import aiohttp
import truststore
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from tersely.hosts.client import time_limit
from tersely.hosts.log import log
from tersely.server.codex import Upstream
from tersely.server.descendants import Descendants
from tersely.server.rewrite import MAX_BODY, CompletionEventFinder, Rewriter, TooLarge

T = TypeVar("T")

# These describe one connection, and so don't pass from one to the next.
_HOP_HEADERS = {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding"}
_OWN_HEADERS = {"host", "content-length", "expect"}
_MAX_MB = MAX_BODY // 2**20
_REJECTED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class Proxy:
    """Serves on a thread of its own while in `with`. `url` is the base URL to give to the child."""

    def __init__(self, upstream: Upstream, rewriter: Rewriter) -> None:
        self._upstream = upstream
        self._rewriter = rewriter
        self._descendants = Descendants()
        self._verified_connections: weakref.WeakSet[object] = weakref.WeakSet()
        self._workers = ThreadPoolExecutor(64)
        self._loop = asyncio.new_event_loop()
        self._listener = socket.create_server(("127.0.0.1", 0))
        _, self._port = self._listener.getsockname()
        # The random part keeps out a web page in a browser that the child opened. The end is not a login's own
        # `/backend-api/codex`, under which Codex looks up its workspace and may choose another address.
        self._prefix = f"/{secrets.token_hex(8)}/v1"
        self.url = f"http://127.0.0.1:{self._port}{self._prefix}"
        self._outbound_proxies = {url: _outbound_proxy(url) for url in (upstream.url, upstream.login_url)}

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run_on_loop(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._run_on_loop(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._workers.shutdown()

    def _run_on_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the proxy's thread, and return its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        """Set up the client that calls the provider, and start to serve."""
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_tls_context()),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),  # how long a reply may take is Codex's affair
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_line_size=2**16,
            max_field_size=2**16,
        )
        server = web.Server(
            self._handle,
            handler_cancellation=True,  # when Codex hangs up, so do we, and the provider stops working
            auto_decompress=False,
            access_log=None,
            logger=log,
            max_field_size=2**20,
            read_bufsize=2**22,  # a whole history, with no pause in reading
        )
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()

    async def _stop(self) -> None:
        await self._runner.cleanup()
        await self._client.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """Answer one request: check who sent it, rewrite it, send it on, and relay the reply."""
        if not await self._is_from_child(request):
            return _error_response(HTTPStatus.FORBIDDEN, "this proxy serves only the Codex that it started")
        if "Upgrade" in request.headers:  # a WebSocket carries only new items; Codex falls back to HTTP at once
            return _error_response(HTTPStatus.UPGRADE_REQUIRED, "the proxy takes HTTP requests only")
        try:
            original = await _read_body(request)
            body = await self._rewrite_body(request, original)
        except TooLarge:
            advice = "compact the conversation, or run Codex without wrap"
            return _error_response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the request is over {_MAX_MB} MB; {advice}")
        try:
            reply = await self._send_or_fall_back(request, body, original)
        except (aiohttp.ClientError, OSError) as error:
            host = self._upstream.for_request(request.headers).host
            return _error_response(HTTPStatus.BAD_GATEWAY, f"no answer from {host} ({type(error).__name__})")
        async with reply:
            return await self._relay(request, reply)

    async def _is_from_child(self, request: web.BaseRequest) -> bool:
        """Return whether a request has the secret path and comes from a process that `wrap` started.

        The process is looked up once for each connection.
        """
        connection = request.transport
        if connection is None or not request.raw_path.startswith(f"{self._prefix}/"):
            return False
        if connection not in self._verified_connections:
            _, their_port = connection.get_extra_info("peername")
            is_descendant = await self._loop.run_in_executor(
                self._workers, self._descendants.has_connection, their_port, self._port
            )
            if not is_descendant:
                log.warning("wrap refused a connection that was not its child's")
                return False
            self._verified_connections.add(connection)
        return True

    async def _rewrite_body(self, request: web.BaseRequest, body: bytes) -> bytes:
        """Return the body to send: rewritten if this is a model call and the rewriter answers in time."""
        if request.method != "POST" or not request.path.endswith(("/responses", "/responses/compact")):
            return body
        work = self._loop.run_in_executor(self._workers, self._rewriter.rewrite, body, request.headers)
        try:
            return await asyncio.wait_for(work, time_limit(len(body), patient=True))
        except TimeoutError:
            log.warning("wrap had no answer in time, and forwarded a request as it came")
            return body

    async def _send_or_fall_back(
        self, request: web.BaseRequest, body: bytes, original: bytes
    ) -> aiohttp.ClientResponse:
        """Send the rewritten body, and then the original if the provider rejects that."""
        reply = await self._send(request, body)
        if body is original or reply.status not in _REJECTED:
            return reply
        reply.close()
        reply = await self._send(request, original)
        if reply.ok:  # so the rewrite was the cause
            self._rewriter.stop_rewriting(request.headers)
        return reply

    async def _send(self, request: web.BaseRequest, body: bytes) -> aiohttp.ClientResponse:
        """Forward the request to the provider, with this body."""
        base = self._upstream.for_request(request.headers)
        rest = request.raw_path.removeprefix(self._prefix)  # starts with a slash, so the host stays the upstream's
        return await self._client.request(
            request.method,
            URL(str(base).rstrip("/") + rest, encoded=True),
            headers=_headers_without(request.headers, _HOP_HEADERS | _OWN_HEADERS),
            data=body or None,
            allow_redirects=False,
            proxy=self._outbound_proxies[base],
        )

    async def _relay(self, request: web.BaseRequest, reply: aiohttp.ClientResponse) -> web.StreamResponse:
        """Stream the provider's reply to Codex as it comes, and then record its token usage."""
        headers = _headers_without(reply.headers, _HOP_HEADERS)
        response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers)
        completion = CompletionEventFinder()
        try:
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                completion.feed(chunk)
                await response.write(chunk)
        except (aiohttp.ClientError, OSError):
            if request.transport:  # a reply that broke off must not look complete
                request.transport.close()
        finally:
            if completion.line:
                self._workers.submit(self._rewriter.record_usage, request.headers, completion.line)
        return response


async def _read_body(request: web.BaseRequest) -> bytes:
    """Read a request's whole body. Raise TooLarge as soon as it is known to exceed `MAX_BODY`."""
    if (request.content_length or 0) > MAX_BODY:
        raise TooLarge
    chunks = []
    async for chunk in request.content.iter_any():
        chunks.append(chunk)
        if request.content.total_bytes > MAX_BODY:
            raise TooLarge
    return b"".join(chunks)


def _headers_without(headers: CIMultiDictProxy[str], left_out: set[str]) -> CIMultiDict[str]:
    """Return the headers except those in `left_out`, a set of lower-case names."""
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in left_out)


def _error_response(status: HTTPStatus, message: str) -> web.Response:
    """Build an error response in the provider's format, which Codex shows to the user."""
    return web.json_response({"error": {"message": f"tersely: {message}", "type": "tersely_proxy"}}, status=status)


def _tls_context() -> ssl.SSLContext:
    """Return a TLS context with the certificates that Codex itself would trust."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    bundle = os.environ.get("CODEX_CA_CERTIFICATE") or os.environ.get("SSL_CERT_FILE")
    if bundle:
        with contextlib.suppress(OSError):  # Codex reports a bad one
            context.load_verify_locations(bundle)
    return context


def _outbound_proxy(url: URL) -> str | None:
    """Return the user's own proxy for this address, from HTTPS_PROXY or the like, if there is one.

    aiohttp's `trust_env` would find it too, but would also add logins from `.netrc`.
    """
    if urllib.request.proxy_bypass(url.host or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    return proxy
