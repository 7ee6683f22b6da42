"""What a server has, for someone who is about to write a binding."""

import asyncio

from asyncua import ua

from tidegate.connectors.failures import DeniedError, describe
from tidegate.connectors.field.readings import as_json
from tidegate.connectors.live import Site
from tidegate.connectors.opcua.names import NodeName
from tidegate.connectors.opcua.session import Session, as_os_errors, content, status_name
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.sink import arguments_of
from tidegate.connectors.opcua.space import Child, Space
from tidegate.connectors.opcua.variants import plain
from tidegate.diagnostics import run_error

_WRITABLE = 2
_SHOWN = 60


def listing(settings: OpcUaInput, site: Site, most: int) -> list[dict[str, str]]:
    try:
        with as_os_errors():
            return asyncio.run(_listed(Session(settings, site.base), settings.browse, most))
    except DeniedError as denial:
        raise run_error("denied", str(denial), hint=denial.hint) from None
    except OSError as error:
        message = describe(error, settings.address.place)
        raise run_error("unreachable", message, hint="check the address") from None


async def _listed(session: Session, top: str | None, most: int) -> list[dict[str, str]]:
    try:
        await session.open()
        space = Space(session)
        found = await space.below(NodeName.parse(top) if top else None, most)
        if isinstance(found, str):
            raise DeniedError(found, "leave `browse` out, to list the server from its top")
        found.sort(key=lambda each: each.name.split("/"))
        nodes, attributes = [each.node for each in found], ua.AttributeIds
        read = [
            await session.read(nodes, attribute)
            for attribute in (attributes.Value, attributes.DataType, attributes.UserAccessLevel)
        ]
        return [
            {"path": child.name, "node": child.node.to_string()}
            | await _described(session, space, child, *own)
            for child, *own in zip(found, *read, strict=True)
        ]
    finally:
        await session.close()


async def _described(
    session: Session,
    space: Space,
    child: Child,
    value: ua.DataValue,
    type_: ua.DataValue,
    access: ua.DataValue,
) -> dict[str, str]:
    if child.kind == ua.NodeClass.Method:
        arguments = await arguments_of(session, space, child.node)
        listed = ", ".join(f"{each.Name} {_type_name(each.DataType)}" for each in arguments)
        return {"type": f"method({listed})", "value": ""}
    if child.kind != ua.NodeClass.Variable:
        return {"type": "", "value": ""}
    status = value.StatusCode or ua.StatusCode()
    shown = as_json(plain(value.Value)) if status.is_good() else status_name(status.value)
    writable = ", writable" if (content(access) or 0) & _WRITABLE else ""
    return {"type": _type_name(content(type_) or ua.NodeId()) + writable, "value": shown[:_SHOWN]}


def _type_name(type_: ua.NodeId) -> str:
    if type_.NamespaceIndex == 0 and isinstance(type_.Identifier, int):
        return ua.ObjectIdNames.get(type_.Identifier, type_.to_string())
    return type_.to_string()
