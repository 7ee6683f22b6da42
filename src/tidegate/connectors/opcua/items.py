"""The variables that an input's settings ask for."""

from asyncua import ua

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.opcua.names import NodeName
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.space import Space
from tidegate.frozen import frozen

MOST_NODES = 200_000


@frozen
class Item:
    instance: str | None
    column: str
    """Without `nodes`, the variable's path."""
    node: ua.NodeId
    label: str


async def items_of(settings: OpcUaInput, space: Space) -> tuple[list[Item], list[str]]:
    """Return those that are found, and what is wrong with the others."""
    if not settings.nodes:
        return await _every_variable(settings, space)
    names = {column: NodeName.parse(text) for column, text in settings.nodes.items()}
    ids: list[str | None] = list(settings.ids)
    folder = next(filter(None, (each.folder_of_ids for each in names.values())), None)
    if are_found := folder is not None and not ids:
        (node,) = await space.find([folder])
        if isinstance(node, str):
            return [], [node]
        ids = list(await space.children(node))
    wanted = [
        (instance, column, name.of(instance or ""))
        for instance in ids or [None]
        for column, name in names.items()
    ]
    found = list(zip(wanted, await space.find([name for *_, name in wanted]), strict=True))
    if are_found:
        real = {
            instance
            for (instance, column, _), node in found
            if names[column].folder_of_ids and not isinstance(node, str)
        }
        if not real:
            return [], [f"nothing in `{folder}` has these nodes"]
        found = [each for each in found if each[0][0] in real]
    items = [
        Item(i, c, node, str(name)) for (i, c, name), node in found if not isinstance(node, str)
    ]
    return items, list(dict.fromkeys(node for _, node in found if isinstance(node, str)))


async def _every_variable(settings: OpcUaInput, space: Space) -> tuple[list[Item], list[str]]:
    top = NodeName.parse(settings.browse) if settings.browse else None
    found = await space.below(top, MOST_NODES + 1)
    if isinstance(found, str):
        return [], [found]
    if len(found) > MOST_NODES:
        message = f"the server has over {MOST_NODES:,} nodes there, which is the limit"
        raise DeniedError(message, "name a part of them with `browse`")
    variables = (each for each in found if each.kind == ua.NodeClass.Variable)
    items = [Item(None, each.name, each.node, each.name) for each in variables]
    return items, [] if items else [f"there is no variable in `{top or 'Objects'}`"]
