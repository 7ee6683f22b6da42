import json

from tidegate.lang.tables import GRAMMARS
from tidegate.lang.tables.making import make_table

for grammar in GRAMMARS:
    text = json.dumps(make_table(grammar), separators=(",", ":"))
    grammar.table_file.write_text(f"{text}\n", encoding="utf-8")
