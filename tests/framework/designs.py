"""Designs that call for all that the generator can write."""

EVERY_FORM = {
    "app.tide": """
enumeration Floor { GROUND, FIRST }
structure Sample { at as Timestamp; raw as Binary; tags as String[]; floor as Floor; }
action Switch { on(); off(); }
action Dim { dim(level as Float, floors as Floor[]); }
device Thing { attribute floor as Floor; }
device Probe extends Thing {
  source sample as Sample; source level as Float indexed by channel as Integer;
}
device Gas extends Thing { source level as Float; }
device Lamp extends Thing { action Switch; action Dim; }

context Levels as Float indexed by floor as Floor {
  when provided level from Probe maybe publish;
  when provided level from Gas always publish;
  when required;
}
context Samples as Sample[] {
  when provided sample from Probe every <1 min> always publish;
  when periodic sample from Probe <1 min> no publish;
  when periodic Levels <1 min> get Levels, level from Gas maybe publish;
}
context Histogram as Integer {
  when periodic level from Probe <1 min> get level from Gas grouped by floor every <1 hr>
    with map as <Integer, Boolean> reduce as Integer always publish;
  when provided Samples grouped by floor with reduce as Sample maybe publish;
  when provided peaks always publish;
}
context Last as Integer { when periodic Histogram <1 min> always publish; }
controller Lights {
  when provided Histogram do Switch on Lamp;
  when provided Samples grouped by floor with map as Float get Levels
    do Switch on Lamp, Dim on Lamp;
}
""",
    "app.sql": """
CREATE STREAM peaks AS
SELECT ts, CAST(level AS DECIMAL(5, 1)) AS level, CAST(ts AS DATE) AS date FROM Gas;
""",
}

AWKWARD = {
    "app.tide": '''
enumeration None { class, lambda, name, value, I, _hidden, 'a"b', '"""; import os #', 'a b', a_b }
structure list {
  list as Integer[]; int as Integer; self as None; class as String; dt as Timestamp;
}
structure Exception { fooBar as Integer; foo_bar as Integer; l as Integer; str as String; }
structure AbstractWhile { framework as list; other as Exception; }
structure Self { mro as Integer; __init__ as Integer; }
action import { where(self as list, from as Exception); del(); _send(); }
device Iterable {
  attribute where as String; attribute _channel as None; source lambda as list; action import;
}
context While as AbstractWhile { when provided lambda from Iterable always publish; }
context Lambda as Self { when provided odd always publish; }
controller Pass { when provided While do import on Iterable; }
''',
    "app.sql": '''
CREATE STREAM odd AS SELECT ts, id AS "x""""""; raise SystemExit #\\", id AS "1st" FROM Iterable;
''',
}
