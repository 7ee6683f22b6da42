"""Registers what the page defines, as its steps say, and uses each part."""

import socket
import sys
import threading
from pathlib import Path

from aggregate import SPAN
from every import Every, EveryStep
from scalar import KELVIN

import tidegate as tg
from tidegate.engines.embedded.steps.rows import STEPS
from tidegate.functions import aggregates
from tidegate.functions.scalars import mathematics
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Plan

sys.path.append(sys.argv[1])
from tests.cases.harness import Query, compile_sql

mathematics.FUNCTIONS += (KELVIN,)
aggregates.BUILT_IN += (SPAN,)
rows = [{"ts": f"2024-01-01T00:00:0{n}Z", "v": v} for n, v in enumerate([1.0, 4.0, -300.0])]
query = "SELECT kelvin(v) AS k, span(v) OVER (ORDER BY ts) AS s FROM r WHERE v > 0"
assert tg.sql(query, r=rows).rows() == [(274.15, 0), (277.15, 3)]
assert tg.sql("SELECT span(v) FROM r", r=rows).item() == 304
query = "CREATE STREAM k AS SELECT kelvin(v) FROM r; SELECT reason FROM rejected"
Path("cold.sql").write_text(query)
assert "absolute zero" in tg.load("cold.sql", r=rows).run()["rejected"]["reason"].item()

Every.__module__ = "tidegate.plan.nodes.rows"
STEPS[Every] = EveryStep
catalog = compile_sql("CREATE STREAM t (v INT); SELECT v FROM t")
case = Query(catalog, {"t": [(n,) for n in range(7)]})
plan = optimize(Plan({"result": Every(catalog.queries[-1], 3)}))
for result in (case.run(plan), case.run(plan, [1], Path("state.zip"))):
    assert result.rows == [(0,), (3,), (6,)], result

with socket.socket(type=socket.SOCK_DGRAM) as probe:
    probe.bind(("127.0.0.1", 0))
    address = probe.getsockname()
received = threading.Event()


def send():
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        while not received.wait(0.05):
            sender.sendto(b'{"v": 7}', address)


threading.Thread(target=send, daemon=True).start()
url = "udp://{}:{}".format(*address)
Path("udp.sql").write_text(f"CREATE STREAM r (v INT) WITH (url = '{url}'); SELECT v FROM r LIMIT 1")
assert tg.load("udp.sql", state=False).run("result")["result"].rows() == [(7,)]
received.set()
