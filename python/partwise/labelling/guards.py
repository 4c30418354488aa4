"""Letting in only the page that the user opened."""

import secrets

from flask import Flask, Response, abort, redirect, request
from werkzeug import Response as Redirection

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token starts every path. A cookie would also go to the computer's other ports."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Leads to the page once. Other users can read a browser's command line."""

    def protect(self, app: Flask, port: int) -> None:
        # Another name could be a site whose address now points here.
        hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

        @app.before_request
        def check() -> Redirection | None:
            host, first = request.headers.get("Host"), request.path.split("/")[1].encode()
            if host in hosts and request.headers.get("Origin") in (None, f"http://{host}"):
                if secrets.compare_digest(first, self.token.encode()):
                    return None
                if self.ticket and secrets.compare_digest(first, self.ticket.encode()):
                    self.ticket = None
                    return redirect(f"/{self.token}/")
            abort(403, "open the address that partwise label printed")

        @app.after_request
        def add_headers(response: Response) -> Response:
            response.headers.update(_HEADERS)
            return response
