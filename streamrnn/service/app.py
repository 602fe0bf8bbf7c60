"""The routes."""

from concurrent.futures import Future, wait
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, render_template, request

from streamrnn.service import page
from streamrnn.service.access import TOKEN, is_loopback, is_same_secret
from streamrnn.service.metrics import Metrics
from streamrnn.service.status import Status

VERDICT_SECONDS = 10.0  # For the run to take one up. Its saving is waited for, however long.
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"  # Which every Prometheus reads.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(status: Status, token: str | None) -> Flask:
    app, metrics = Flask(__name__), Metrics(status)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals |= {"moment": page.moment, "shown_closed": page.SHOWN_CLOSED}
    app.before_request(lambda: _refusal(token))

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/health")
    def health() -> Response:
        stalls = [f"{part}: {cause}" for part, cause in status.vitals.stalls().items() if cause]
        return _plain("\n".join(stalls) or "ok", 503 if stalls else 200)

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(metrics.text(), content_type=_METRICS_TYPE)

    @app.get("/")
    def sensors() -> bytes:
        board, search = status.board, request.args.get("q", "")[:200]
        shown = board and page.page_of(board, search, request.args.get("page", 1, int))
        context: dict[str, Any] = {"board": board, "page": shown, "search": search, "vitals": status.vitals}
        return render_template("page.html", title=status.title, **context).encode(errors="backslashreplace")

    @app.post("/verdicts")
    def verdict() -> Response:
        if not request.is_json:  # Which no other site's form can send.
            return _plain("A verdict needs the header Content-Type: application/json.", 415)
        outcome: Future[str] = Future()
        status.verdicts.put((request.get_data(), outcome))
        wait([outcome], VERDICT_SECONDS)
        if outcome.cancel():
            return _plain("Not taken, as the run is busy or cannot save now. Try again.", 503)
        try:
            return _plain(outcome.result(), 200)
        except ValueError as refusal:
            return _plain(f"Not taken: {refusal}.", 400)
        except InterruptedError:
            return _plain("The run stopped before it could confirm this. Send it again.", 503)

    return app


def _refusal(token: str | None) -> Response | None:
    """A browser gives the token only to the name that it was typed for. With none, the name is checked."""
    host, headers = request.headers.get("Host", ""), request.headers
    if not (token or is_loopback(_name_in(host))):
        return _plain(f"Only localhost is served, unless {TOKEN} is set.", 403)
    origin = headers.get("Origin", f"://{host}").partition("://")[2]  # A proxy may have added TLS.
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link
    if is_foreign or origin.lower() != host.lower():
        return _plain("Requests from other sites are refused.", 403)
    given = request.authorization
    secret = (given.token or given.password) if given else None
    if token and request.path != "/health" and not is_same_secret(secret, token):
        response = _plain(f"Give {TOKEN} as a bearer token, or as the password of any user.", 401)
        response.headers["WWW-Authenticate"] = 'Basic realm="streamrnn", charset="UTF-8"'
        return response
    return None


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _plain(text: str, code: int) -> Response:
    return Response(f"{text}\n".encode(errors="backslashreplace"), code, mimetype="text/plain")
