-- A day runs from local midnight. increase() carries the last reading in, and counts across a reset.
CREATE STREAM daily AS
SELECT window_start AS day, id AS meter, round(increase(kwh), 2) AS kwh, max(kw) AS peak_kw
FROM TUMBLE(Meter, ts, INTERVAL '1' DAY)
GROUP BY window_start, id;
