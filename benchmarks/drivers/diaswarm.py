"""Runs jobs one after another in one process, and so in one Spark session, and times each."""

import json
import sys
import time
from pathlib import Path

import tidegate as tg

order = json.loads(Path(sys.argv[1]).read_text())
options = {"engine": "spark", "master": order["master"]} if order["master"] else {}
for job in order["jobs"]:
    started, folder = time.perf_counter(), Path(job["folder"])
    app = tg.load(order["project"], **options)
    results = app.run(*job["contexts"], PresenceSensor=job["input"])
    for name, context in zip(("counts", "occupancy"), job["contexts"], strict=True):
        (folder / name).mkdir(parents=True)
        results[context].write_ndjson(folder / name / "result.jsonl")
    (folder / "seconds").write_text(str(time.perf_counter() - started))
