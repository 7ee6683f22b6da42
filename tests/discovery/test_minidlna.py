"""A device that is not ours. The test runs this module again, in a network of its own."""

import sys
from contextlib import ExitStack
from pathlib import Path

from tests.connectors.runs.plant import Plant
from tests.servers.minidlna import Minidlna, run_apart

QUERY = """
CREATE SERVICE INTERFACE iLibrary {
  Browse(ObjectID STRING, BrowseFlag STRING, "Filter" STRING, StartingIndex INT,
         RequestedCount INT, SortCriteria STRING) : (Result STRING, NumberReturned INT)
};
CREATE DYNAMIC RELATION servers (
  service SERVICE, friendlyName STRING, modelName STRING,
  folder STRING VIRTUAL, how STRING VIRTUAL, nothing STRING VIRTUAL, zero INT VIRTUAL,
  listing STRING VIRTUAL, entries INT VIRTUAL
) USING BINDING PATTERNS {
  iLibrary(service).Browse(folder, how, nothing, zero, zero, nothing) : (listing, entries)
} WITH (url = 'upnp://127.0.0.1/urn:schemas-upnp-org:service:ContentDirectory:1');

CREATE STREAM found AS
SELECT service, friendlyName, modelName, listing, entries STREAMING ON INSERTION FROM servers
WHERE folder = '0' AND how = 'BrowseDirectChildren' AND nothing = '' AND zero = 0;
CREATE STREAM lost AS SELECT service STREAMING ON DELETION FROM servers;

CREATE SINK a FROM found WITH (url = 'found.jsonl');
CREATE SINK b FROM lost WITH (url = 'lost.jsonl');
"""


def test_minidlna_is_found_and_asked_for_its_folders(tmp_path):
    run_apart("tests.discovery.test_minidlna", tmp_path)


def find_ask_and_lose(folder, cleanup):
    for name in ("server", "project"):
        (folder / name).mkdir()
    server = cleanup.enter_context(Minidlna(folder / "server"))
    plant = Plant(folder / "project", cleanup, sql=QUERY).start()
    (row,) = plant.wait_for("found", 1)
    assert (row["service"], row["friendlyName"]) == (server.UDN, "Family album"), row
    assert "MiniDLNA" in row["modelName"], row
    assert "<dc:title>Pictures</dc:title>" in row["listing"], row
    assert row["entries"] == row["listing"].count("<container "), row
    server.stop()
    assert plant.wait_for("lost", 1)[0]["service"] == server.UDN
    server.start()
    assert plant.wait_for("found", 2)[1]["listing"] == row["listing"]
    plant.stop()


if __name__ == "__main__":
    with ExitStack() as stack:
        find_ask_and_lose(Path(sys.argv[1]), stack)
