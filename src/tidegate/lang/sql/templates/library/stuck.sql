-- Adds `unchanged_since`, and `stuck` once the value has been the same for `lasting`.
CREATE TEMPLATE stuck(
  data TABLE, value, per = NULL, lasting INTERVAL = '10 min', time = data.rowtime
) AS
WITH compared AS (
  SELECT *, LAG(value) IGNORE NULLS OVER (PARTITION BY per ORDER BY time) AS "value before"
  FROM data
), dated AS (
  SELECT * EXCLUDE ("value before"),
         MAX(time) FILTER (WHERE COALESCE(value <> "value before", value IS NOT NULL))
           OVER (PARTITION BY per ORDER BY time ROWS UNBOUNDED PRECEDING) AS "last change"
  FROM compared AS data
)
SELECT * EXCLUDE ("last change"), "last change" AS unchanged_since,
       CASE WHEN value IS NOT NULL THEN time >= "last change" + lasting END AS stuck
FROM dated AS data;
