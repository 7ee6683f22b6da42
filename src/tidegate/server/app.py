"""The routes as one application, and how their failures are told."""

import logging
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tidegate.diagnostics import Diagnostic, TidegateError
from tidegate.server.guard import cookie_name, failure
from tidegate.server.routes import (
    authoring,
    data,
    deploying,
    engines,
    files,
    operations,
    repositories,
)
from tidegate.server.served import Served
from tidegate.server.shapes import Failure, mistake_of

log = logging.getLogger("tidegate")

BUNDLE = Path(__file__).with_name("static")
_STATUSES = {
    **dict.fromkeys(["not-found", "unknown-id", "unknown-name"], 404),
    **dict.fromkeys(["stale-version", "name-taken", "undeployed-changes", "busy"], 409),
    **dict.fromkeys(["not-raised", "not-shelved", "not-held"], 409),
    "outside-project": 403,
    "internal": 500,
}
_CODES = {404: "not-found", 413: "limit", 503: "unavailable"}
_MOST_COMPLAINTS = 20
_COOKIE_SECONDS = 400 * 86_400


def application(served: Served) -> FastAPI:
    """It must be served behind a `Guard`, which is what checks the token."""
    app = FastAPI(title="Tidegate", version=version("tidegate"), docs_url=None, redoc_url=None)
    app.state.served = served
    for part in (files, authoring, deploying, data, repositories, operations, engines):
        app.include_router(
            part.router,
            dependencies=[Depends(HTTPBearer(auto_error=False))],
            responses={"4XX": {"model": Failure, "description": "What is wrong."}},
        )

    @app.get("/health", tags=["operations"])
    async def health() -> dict[str, str]:
        """Say that the server is up. It needs no token, and so says no more."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def workbench(request: Request) -> Response:
        page, tokens = FileResponse(BUNDLE / "index.html"), served.tokens
        page.set_cookie(
            cookie_name(tokens), tokens.cookie, _COOKIE_SECONDS, httponly=True, samesite="lax"
        )
        return page

    app.mount("/assets", StaticFiles(directory=BUNDLE / "assets", check_dir=False))
    _tell_failures(app, served.workspace.root)
    return app


def _tell_failures(app: FastAPI, root: Path) -> None:
    def told(diagnostics: list[Diagnostic], status: int) -> Response:
        return JSONResponse({"diagnostics": [mistake_of(d, root) for d in diagnostics]}, status)

    @app.exception_handler(TidegateError)
    async def mistaken(_: Request, error: TidegateError) -> Response:
        return told(list(error.diagnostics), _STATUSES.get(error.diagnostics[0].code, 422))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        """The value is not repeated, as it may be a password."""
        found = error.errors()[:_MOST_COMPLAINTS]
        lines = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in found)
        return told(
            [Diagnostic("bad-request", line, hint="see /openapi.json") for line in lines], 422
        )

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        status = error.status_code
        response = failure(status, _CODES.get(status, "bad-request"), error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def broken(request: Request, error: Exception) -> Response:
        log.error("a request to %s failed", request.url.path, exc_info=error)
        return failure(500, "internal", "the server failed", "its log says how")
