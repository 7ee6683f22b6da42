-- Adds `changes`, how often the value changed in the last `period`, and `flapping` where that is
-- more than `most`.
CREATE TEMPLATE flapping(
  data TABLE, value, per = NULL, most = 4, period INTERVAL = '10 min', time = data.rowtime
) AS
WITH compared AS (
  SELECT *, value <> LAG(value) IGNORE NULLS OVER (PARTITION BY per ORDER BY time) AS "has changed"
  FROM data
), counted AS (
  SELECT * EXCLUDE ("has changed"),
         COUNT_IF("has changed") OVER (PARTITION BY per ORDER BY time RANGE period PRECEDING)
           AS "its changes"
  FROM compared AS data
)
SELECT * EXCLUDE ("its changes"), "its changes" AS changes, "its changes" > most AS flapping
FROM counted;
