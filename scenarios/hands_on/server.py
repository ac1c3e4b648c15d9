"""The live view's web server. It drives a root process, so it takes three commands and no more."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import uvicorn
from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field

from scenarios.hands_on.controls import Setting
from scenarios.hands_on.live import KEPT_S, Live
from scenarios.report import drawing
from scenarios.report.layout import lay_out
from scenarios.report.rendering import plotly_script, render
from testbed.emulator.wire import FRAME_BYTES
from testbed.errors import InputError, RailbedError

HOSTS = ("127.0.0.1", "localhost")
MOST_BODY_BYTES = 1024
COMMAND_TIMEOUT_S = 30
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Command(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Reroute(Command):
    do: Literal["route"]
    policy: str

    def apply(self, setting: Setting) -> Setting:
        return setting.with_routing(self.policy)


class Reseed(Command):
    do: Literal["reseed"]

    def apply(self, setting: Setting) -> Setting:
        return setting.with_seed(setting.plan.seed + 1)


class Flip(Command):
    do: Literal["cut", "restore"]
    link: str

    def apply(self, setting: Setting) -> Setting:
        return setting.with_link(self.link, up=self.do == "restore")


AnyCommand = Annotated[Annotated[Reroute | Reseed | Flip, Field(discriminator="do")], Body()]


def application(live: Live, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    page = _page(live)

    @app.middleware("http")
    async def guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, token)
        response = PlainTextResponse(refusal, 403) if refusal else await serve(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    async def index() -> Response:
        return HTMLResponse(page)

    @app.get("/state")
    async def state() -> Response:
        return JSONResponse(live.state)

    @app.get("/flows")
    async def flows() -> Response:
        return JSONResponse(live.flows)

    @app.post("/command")
    async def command(wanted: AnyCommand) -> Response:
        try:
            await asyncio.wait_for(
                asyncio.wrap_future(live.request(wanted.apply)), COMMAND_TIMEOUT_S
            )
        except RailbedError as error:
            return PlainTextResponse(str(error), 409)
        except TimeoutError:
            return PlainTextResponse("The emulator did not answer.", 503)
        return JSONResponse(live.state)

    return app


def _refusal(request: Request, token: str) -> str:
    """Host stops a page that has pointed its own name here; Origin stops any other page."""
    host, length = request.headers.get("host", ""), request.headers.get("content-length", "")
    name, _, port = host.partition(":")
    if name not in HOSTS or (port and not port.isdecimal()):
        return "This page answers only as 127.0.0.1 or localhost."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other pages are refused."
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return "Open the address that railbed printed, with its token."
    if request.method != "GET" and not (length.isdecimal() and int(length) <= MOST_BODY_BYTES):
        return f"A command states its length, which is at most {MOST_BODY_BYTES} bytes."
    return ""


def _page(live: Live) -> str:
    setting = live.setting
    fabric = setting.plan.fabric
    return render(
        "live.html",
        title=setting.plan.variant.title or "Railbed",
        svg=drawing.draw(lay_out(fabric)),
        policies=list(setting.policies),
        rate_bps=setting.rate_bps,
        shades=drawing.SHADES,
        plotly=plotly_script(),
        constants={
            "links": [f"{link.src}→{link.dst}" for link in fabric.links],
            "gpus": list(fabric.gpus),
            "shades": [shade[:2] for shade in (*drawing.SHADES, drawing.DOWN)],
            "idealBps": live.ideal_bps,
            "frameBytes": FRAME_BYTES,
            "keptSeconds": KEPT_S,
        },
    )


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port} ({error.strerror}). Try --port.") from None


@contextmanager
def serving(live: Live, listener: socket.socket) -> Iterator[str]:
    """Yield the address to open."""
    token = secrets.token_urlsafe(16)
    config = uvicorn.Config(
        application(live, token), log_level="critical", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
    finally:
        server.should_exit = True
        thread.join(5)
