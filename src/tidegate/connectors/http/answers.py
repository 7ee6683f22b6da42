"""What a server's answer, or the lack of one, means."""

import httpx

_MAY_PASS = (408, 425, 429)


def answer(response: httpx.Response) -> str:
    return f"the answer was {response.status_code} {response.reason_phrase}".strip()


def may_pass(response: httpx.Response) -> bool:
    return response.is_server_error or response.status_code in _MAY_PASS


def failure(error: httpx.HTTPError) -> str:
    """A protocol error can quote a header."""
    is_plain = isinstance(error, httpx.NetworkError | httpx.TimeoutException)
    return (str(error) if is_plain else "") or type(error).__name__
