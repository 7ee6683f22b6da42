-- Adds `rate`, the change in one `unit` of time since the reading before, and `too_fast` where it
-- is more than `most`, up or down.
CREATE TEMPLATE rate_of_change(
  data TABLE, value, per = NULL, most, unit INTERVAL = '1 min', time = data.rowtime
) AS
WITH paired AS (
  SELECT *, LAG(value) IGNORE NULLS OVER readings AS "value before",
         LAG(CASE WHEN value IS NOT NULL THEN time END) IGNORE NULLS OVER readings AS "time before"
  FROM data
  WINDOW readings AS (PARTITION BY per ORDER BY time)
), divided AS (
  SELECT * EXCLUDE ("value before", "time before"),
         (value - "value before") * EPOCH(unit)
           / NULLIF(EPOCH(time - "time before"), 0) AS "its rate"
  FROM paired AS data
)
SELECT * EXCLUDE ("its rate"), "its rate" AS rate, ABS("its rate") > most AS too_fast
FROM divided;
