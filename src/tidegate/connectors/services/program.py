"""A service that is a program: one run for each call, with the reply on its standard output."""

from pydantic import Field

from tidegate.connectors.live import Site
from tidegate.connectors.programs import (
    Arguments,
    OverranError,
    RunFailedError,
    Runner,
    TryAgainError,
)
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError, Request, ServiceKind
from tidegate.connectors.services.messages import (
    MessageService,
    as_row,
    outputs_in,
    payload_of,
    templates_checked,
    values_of,
)


class ProgramService(MessageService):
    program: Arguments = Field(description="The program and its arguments, which are templates.")


class ProgramCaller:
    def __init__(self, settings: ProgramService, site: Site) -> None:
        self._settings, self._site = settings, site

    def call(self, request: Request) -> object:
        row, schema = as_row(values_of(request))
        with templates_checked():
            runner = Runner(self._settings.program, schema, self._site.zone, self._site.base)
        payload = payload_of(self._settings, request)
        variables = {"TIDEGATE_SERVICE": request.service, "TIDEGATE_METHOD": request.method}
        try:
            output = runner.run(row, payload, variables, request.timeout, MAX_REPLY_BYTES)
        except OverranError:
            raise TimeoutError from None
        except RunFailedError as failure:
            raise CallError(str(failure), retry=isinstance(failure, TryAgainError)) from None
        return outputs_in(output, self._settings, request)

    def close(self) -> None:
        """Each run ends within its call."""


SERVICE = ServiceKind(ProgramService, ProgramCaller)
