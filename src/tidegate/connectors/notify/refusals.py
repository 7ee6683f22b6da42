"""Whether a service has refused a message for what it holds. Apprise says so only in its log."""

import re

from apprise import AppriseResult, AppriseResultStatus

_HTTP_STATUS = re.compile(r"\b(?:error|code|status) ?[=:] ?(\d{3})\b")
_ABOUT_THE_MESSAGE = {"400", "406", "409", "410", "413", "414", "415", "422", "431", "451"}
_MAIL_FAILED = "Sending email to"
_MAIL_STATUS = re.compile(r"Socket Exception: \((552|55[04](?!.*['\"], ')), b")
"""Too large, or unwanted. An error that ends with the sender's address is about the account."""


def refusal_in(result: AppriseResult) -> str | None:
    """Return the cause, or None if it may pass. It quotes no log, which can hold a token."""
    statuses = [each.status for each in result]
    if not statuses or AppriseResultStatus.UNSUPPORTED in statuses:
        return "cannot carry such a message"
    logs = list(result.logs())
    warnings = [each.message for each in logs if each.level in ("WARNING", "ERROR")]
    if warnings and all(each.startswith(_MAIL_FAILED) for each in warnings):
        codes = [found[1] for each in logs if (found := _MAIL_STATUS.match(each.message))]
    else:
        found_codes = (code for each in warnings for code in _HTTP_STATUS.findall(each)[-1:])
        codes = [code for code in found_codes if code in _ABOUT_THE_MESSAGE]
    # With several recipients, each failure must be for good.
    is_final = codes and len(codes) == len(warnings)
    return f"refused the message with status {codes[0]}" if is_final else None
