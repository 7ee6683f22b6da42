"""A look at a file or a topic, which leaves no session behind."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from tidegate.connectors import Chunk
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.project.inputs.preview import Preview, preview, preview_messages
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Binding
from tidegate.project.project import Project
from tidegate.project.settings.layers import Layer
from tidegate.runtime.clock import WallClock
from tidegate.runtime.launch import Launch


def sample(
    project: Project, url: str, rows: int, patience: float
) -> tuple[Preview, Sequence[Messages]]:
    """Return what the project's one input holds, and the messages heard if it is live."""
    with closing(Launch(project, patience)) as launch, launch.project.discreet():
        (binding,) = launch.project.compile().bindings
        if not binding.source.live:
            return preview(launch.project, binding, url, rows), ()
        heard = launch.samples.get(binding.stream) or launch.first_messages(binding.source)
        return preview_messages(binding, url, _decoded(binding, heard), rows), heard


def browse(
    project: Project, url: str, settings: Mapping[str, object], most: int
) -> Sequence[Mapping[str, str]]:
    """Return what the other side offers, if it is of a kind that can be asked."""
    with project.discreet():
        source = InputSource("preview", (Layer({**settings, "url": url}),), "UTC", project.secrets)
        if (connector := source.connector) and connector.browse:
            return connector.browse(source.settings, Site(source.name), most)
    return ()


def _decoded(binding: Binding, heard: Sequence[Messages]) -> Iterator[Chunk]:
    from tidegate.runtime.live.decoding import FeedDecoder

    decoder, now = FeedDecoder(binding, "UTC", binding.schema.names), WallClock().now()
    return (decoder.decode(each, now)[0] for each in heard)
