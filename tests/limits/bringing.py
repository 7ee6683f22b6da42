"""Commands with their files, as a user's generator or a faulty device might make them."""

import gzip
import json

READINGS = "ts,id,v\n2024-01-01T00:00:00Z,a,2\n2024-01-01T00:00:05Z,a,3\n"
STRAY = READINGS + "2124-01-01T00:00:00Z,a,4\n"
DEVICE = "action Switch { On(); } device r { source v as Float; action Switch; }\n"


def many(part, count, between=", "):
    """`{0}` counts from 0, and `{1}` from 1."""
    return between.join(part.format(number, number + 1) for number in range(count))


def query(sql, data=READINGS, name="r.csv", *more):
    return {name: data, "q.sql": sql}, "run", "q.sql", "--input", f"r={name}", *more


def design(text, data=READINGS):
    files = {"r.csv": data, "d.tide": DEVICE + text}
    return files, "run", ".", "--input", "r=r.csv", "--output", "actions=-"


def checked(name, text):
    return {"q.sql": "SELECT 1", name: text}, "check", "."


def pattern(variables, define="A AS v > 0", data=READINGS):
    clauses = f"ORDER BY ts MEASURES COUNT(*) AS n PATTERN ({variables}) DEFINE {define}"
    return query(f"SELECT * FROM r MATCH_RECOGNIZE ({clauses})", data)


def views(count):
    chain = many("CREATE VIEW v{1} AS SELECT -v AS v FROM v{0};", count, "\n")
    return query(f"CREATE VIEW v0 AS SELECT v FROM r; {chain} SELECT * FROM v{count}")


def flow(count):
    branches = {f"n{n}": {"type": "dedup", "inputs": {"in": "r"}} for n in range(count - 1)}
    nodes = {"r": {"type": "file_in", "settings": {"url": "r.csv"}}, **branches}
    files = {"r.csv": READINGS, "a.flow.json": json.dumps({"nodes": nodes})}
    return files, "run", ".", "--output", "n0=-"


def rows(count):
    return "ts,id,v\n" + many("17000{0:05},k{0},{1}", count, "\n")


def gathering(call, count=60_000):
    return query(f"SELECT {call} FROM r", rows(count))


def columns(count):
    return f"{many('c{0}', count, ',')}\n{many('{1}', count, ',')}\n"


def nested(depth):
    return '{"v": 1, "a":' * depth + "1" + "}" * depth + "\n"


def lines_of(item, count):
    text = "[]\n[" + f"{item}," * count + "{}]\n"
    return query("CREATE TABLE r (v INT); SELECT v FROM r", text, "r.jsonl")


def packed(part, megabytes):
    return gzip.compress(part * ((1 << 20) // len(part))) * megabytes


def case(step):
    text = f'[[case]]\nname = "a"\n[[case.step]]\nexpect.late = []\n{step}'
    return {"d.tide": DEVICE, "a.test.toml": text}, "test", "."
