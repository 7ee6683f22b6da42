"""Finding nodes among those that a server has."""

from collections.abc import Iterable, Sequence

from asyncua import ua

from tidegate.connectors.opcua.names import NodeName
from tidegate.connectors.opcua.session import Session
from tidegate.diagnostics import did_you_mean
from tidegate.frozen import frozen
from tidegate.plan.names import spelling

_OBJECTS = ua.NodeId(ua.Int32(ua.ObjectIds.ObjectsFolder))
_PROPERTY = ua.NodeId(ua.Int32(ua.ObjectIds.HasProperty))
_CLASSES = ua.NodeClass.Object | ua.NodeClass.Variable | ua.NodeClass.Method


@frozen
class Child:
    name: str
    node: ua.NodeId
    kind: ua.NodeClass
    is_property: bool


class Space:
    """It remembers what it has browsed, so make a new one to see changes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._children: dict[ua.NodeId, dict[str, Child]] = {}
        self._namespaces: list[str] = []

    async def find(self, names: Sequence[NodeName]) -> list[ua.NodeId | str]:
        """Return each one's node, or why there is none. An id is not checked to exist."""
        if not self._namespaces and any(isinstance(each.namespace, str) for each in names):
            self._namespaces = await self._session.of_the_server(ua.ObjectIds.Server_NamespaceArray)
        found = [_OBJECTS if each.is_path else self._by_id(each) for each in names]
        for depth in range(max((len(each.parts) for each in names), default=0)):
            going = {
                at: node
                for at, (name, node) in enumerate(zip(names, found, strict=True))
                if name.is_path and depth < len(name.parts) and not isinstance(node, str)
            }
            await self._browse(going.values())
            for at, node in going.items():
                found[at] = self._child(node, names[at], depth)
        return found

    async def children(self, node: ua.NodeId) -> dict[str, Child]:
        await self._browse([node])
        return self._children[node]

    async def parent(self, node: ua.NodeId) -> ua.NodeId | None:
        (references,) = await self._references([node], ua.BrowseDirection.Inverse)
        return _local(references[0].NodeId) if references else None

    async def below(self, top: NodeName | None, most: int) -> list[Child] | str:
        """Return all but properties, nearest first, each named by its path; or why it cannot."""
        (root,) = await self.find([top]) if top else [_OBJECTS]
        if isinstance(root, str):
            return root
        level, seen = {root: f"{top}/" if top and top.is_path else ""}, {root}
        found: list[Child] = []
        while level and len(found) < most:
            await self._browse(level)
            parents, level = level, {}
            for parent, path in parents.items():
                for child in self._children[parent].values():
                    is_built_in = parent == _OBJECTS and child.node.NamespaceIndex == 0
                    if not (is_built_in or child.is_property or child.node in seen):
                        seen.add(child.node)
                        found.append(Child(path + child.name, child.node, child.kind, False))
                        level[child.node] = f"{path}{child.name}/"
        return found[:most]

    def _by_id(self, name: NodeName) -> ua.NodeId | str:
        namespace = name.namespace
        if isinstance(namespace, str):
            if namespace not in self._namespaces:
                return f"the server has no namespace {namespace}"
            namespace = self._namespaces.index(namespace)
        try:
            node = ua.NodeId.from_string(f"ns={namespace};{name.parts[0]}")
            node.to_binary()
        except Exception:  # Its parser and its encoder raise errors of many kinds.
            return f"`{name}` is not a node's id"
        return node

    def _child(self, parent: ua.NodeId, path: NodeName, depth: int) -> ua.NodeId | str:
        children, wanted = self._children[parent], path.parts[depth]
        if child := children.get(wanted) or children.get(spelling(wanted, children) or wanted):
            return child.node
        hint = did_you_mean(wanted, children) if len(children) < 1000 else None
        return f"`{NodeName(path.parts[: depth + 1])}` is not there" + (
            f" ({hint})" if hint else ""
        )

    async def _browse(self, nodes: Iterable[ua.NodeId]) -> None:
        new = [node for node in dict.fromkeys(nodes) if node not in self._children]
        answers = await self._references(new, ua.BrowseDirection.Forward)
        for node, references in zip(new, answers, strict=True):
            children = (
                Child(
                    each.BrowseName.Name or "",
                    _local(each.NodeId),
                    each.NodeClass,
                    each.ReferenceTypeId == _PROPERTY,
                )
                for each in references
                if not getattr(each.NodeId, "ServerIndex", 0)
            )
            self._children[node] = {child.name: child for child in children}

    async def _references(
        self, nodes: list[ua.NodeId], direction: ua.BrowseDirection
    ) -> list[list[ua.ReferenceDescription]]:
        client = self._session.client.uaclient

        async def browse(part: list[ua.NodeId]) -> list[list[ua.ReferenceDescription]]:
            asked = [_description(node, direction) for node in part]
            results = await client.browse(ua.BrowseParameters(NodesToBrowse=asked))
            lists = [await whole(result) for result in results]
            for at, result in enumerate(results):
                if result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints:
                    if len(part) == 1:
                        result.StatusCode.check()
                    (lists[at],) = await browse([part[at]])
            return lists

        async def whole(result: ua.BrowseResult) -> list[ua.ReferenceDescription]:
            references = list(result.References or ())
            while point := result.ContinuationPoint:
                (result,) = await client.browse_next(ua.BrowseNextParameters(False, [point]))
                result.StatusCode.check()
                references += result.References or ()
            return references

        return await self._session.in_parts(nodes, browse)


def _description(node: ua.NodeId, direction: ua.BrowseDirection) -> ua.BrowseDescription:
    return ua.BrowseDescription(
        NodeId=node,
        BrowseDirection=direction,
        ReferenceTypeId=ua.NodeId(ua.Int32(ua.ObjectIds.HierarchicalReferences)),
        IncludeSubtypes=True,
        NodeClassMask=ua.UInt32(_CLASSES),
        ResultMask=ua.UInt32(ua.BrowseResultMask.All),
    )


def _local(node: ua.NodeId) -> ua.NodeId:
    return ua.NodeId(node.Identifier, node.NamespaceIndex)
