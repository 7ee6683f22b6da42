"""The program on other engines: a run on Spark, and an exported application."""

import io
import zipfile
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from tidegate.server.drafting.spark import SparkRun
from tidegate.server.served import Here
from tidegate.server.shapes import Body, Draft

router = APIRouter(prefix="/api", tags=["other engines"])

_ZIP = "application/zip"


class Starting(Body):
    master: str | None = Field(default=None, pattern=r"^[!-~]{1,500}$", examples=["local[*]"])
    inputs: dict[str, str] = Field(
        default_factory=dict, description="For a stream, a file to read in the place of its input."
    )


class Exporting(Draft):
    to: Literal["spark", "flink"] = "spark"


@router.post("/spark", status_code=202)
def start_on_spark(served: Here, body: Starting | None = None) -> SparkRun:
    """Run the saved files on Spark. No action is sent, and the outputs come back here."""
    body = body or Starting()
    served.spark.start(body.master, body.inputs)
    return served.spark.described()


@router.get("/spark")
def watch_spark(served: Here) -> SparkRun:
    return served.spark.described()


@router.delete("/spark")
def stop_spark(served: Here) -> SparkRun:
    served.spark.stop()
    return served.spark.described()


@router.post("/export", response_class=Response, responses={200: {"content": {_ZIP: {}}}})
def export(served: Here, body: Exporting | None = None) -> Response:
    """Give the program as an application of Spark or Flink, in a ZIP archive."""
    from tidegate.export.exporting import exported

    body = body or Exporting()
    with served.workspace.loaded(served.drafts.texts(body)) as project:
        files = exported(project, body.to)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    naming = {"content-disposition": f'attachment; filename="{body.to}-application.zip"'}
    return Response(data.getvalue(), media_type=_ZIP, headers=naming)
