"""All that the routes work on."""

from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from tidegate.server.drafting.drafts import Drafts
from tidegate.server.drafting.previews import Previews
from tidegate.server.drafting.spark import Spark
from tidegate.server.running.deployer import Deployer
from tidegate.server.running.figures import Figures
from tidegate.server.running.records import Records
from tidegate.server.tokens import Tokens
from tidegate.server.workspace import Workspace
from tidegate.tools.operating import Orders


class Served:
    def __init__(self, workspace: Workspace, token: str, folder: Path) -> None:
        """`folder` is the server's own, in the state folder."""
        self.workspace = workspace
        self.tokens = Tokens(token, folder / "tokens.json")
        self.deployer = deployer = Deployer(workspace, folder)
        self.taps = deployer.taps
        self.drafts, self.previews = Drafts(workspace), Previews(workspace, deployer)
        self.figures, self.records = Figures(deployer.taps), Records(deployer)
        self.spark = Spark(workspace, folder / "spark")
        self.closing = False

    def orders(self) -> Orders:
        return Orders(self.deployer.folder)

    def close(self) -> None:
        self.deployer.stop()
        self.spark.stop()


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


Here = Annotated[Served, Depends(_served)]
