"""How a setting names a node: by its id, or by its path from the folder Objects."""

import re
from dataclasses import replace

from tidegate.frozen import frozen

ID = "{id}"
_NODE_ID = re.compile(r"(?:ns=(\d{1,5});|nsu=([^;]+);)?([isgb]=.+)", re.DOTALL)


@frozen
class NodeName:
    parts: tuple[str, ...]
    """The levels of a path, or an identifier such as `s=Speed`."""
    namespace: int | str | None = None
    """An index or a URI. A path has none."""

    @classmethod
    def parse(cls, text: str) -> "NodeName":
        """Raises ValueError."""
        if re.search("[{}]", text.replace(ID, "")):
            raise ValueError(f"only {ID} can be filled in")
        if found := _NODE_ID.fullmatch(text):
            return cls((found[3],), found[2] or int(found[1] or 0))
        levels = tuple(text.strip("/").split("/"))
        if "" in levels or re.match(r"nsu?=", text):
            raise ValueError(
                "write a path, such as Plant/Press/Speed, or a node's id, such as ns=2;s=Speed"
            )
        return cls(levels)

    @property
    def is_path(self) -> bool:
        return self.namespace is None

    @property
    def has_id(self) -> bool:
        return any(ID in part for part in self.parts)

    @property
    def folder_of_ids(self) -> "NodeName | None":
        """The node whose children `{id}` stands for, if it is a whole level."""
        is_level = self.is_path and ID in self.parts
        return NodeName(self.parts[: self.parts.index(ID)]) if is_level else None

    def of(self, instance: str) -> "NodeName":
        """An id stays within its level or identifier, whatever it holds."""
        return replace(self, parts=tuple(part.replace(ID, instance) for part in self.parts))

    def __str__(self) -> str:
        if self.is_path:
            return "/".join(self.parts)
        return (
            f"{'nsu' if isinstance(self.namespace, str) else 'ns'}={self.namespace};{self.parts[0]}"
        )
