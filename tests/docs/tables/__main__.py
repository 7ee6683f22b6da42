"""`make docs`."""

from tests.commands import ROOT
from tests.docs.pages import PAGES, read
from tests.docs.tables import regenerated

for page in PAGES:
    if (text := regenerated(read(page))) != read(page):
        (ROOT / page).write_text(text, encoding="utf-8")
        print(f"Wrote {page}")
