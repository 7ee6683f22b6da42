-- Which of a shop's fridges got too warm last week, and what did each one use?

CREATE STREAM readings (
  ts TIMESTAMP, fridge STRING, celsius DOUBLE, kwh DOUBLE,
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
);

CREATE TABLE fridges (fridge STRING, holds STRING, warmest DOUBLE) WITH (url = 'fridges.csv');

CREATE STREAM too_warm AS
SELECT r.ts, f.holds, f.warmest, r.celsius
FROM readings AS r JOIN fridges AS f ON r.fridge = f.fridge
WHERE r.celsius > f.warmest;

-- Warm readings that are at most 5 minutes apart are one incident.
CREATE STREAM incidents AS
SELECT holds, window_start AS began, COUNT(*) AS minutes, MAX(celsius) AS peak, warmest AS allowed
FROM TABLE(SESSION(TABLE too_warm PARTITION BY holds, DESCRIPTOR(ts), INTERVAL '5' MINUTE))
GROUP BY holds, warmest, window_start, window_end
HAVING COUNT(*) > grace;

-- increase() allows for a meter that is reset. kinetic_mean() is in functions.py.
CREATE STREAM daily AS
SELECT fridge, window_start AS day, kinetic_mean(celsius) AS kinetic, MAX(celsius) AS peak,
       increase(kwh) AS kwh
FROM TUMBLE(readings, ts, INTERVAL '1' DAY)
GROUP BY fridge, window_start, window_end;

CREATE SINK archive FROM daily WITH (url = 'out/daily.csv');

CREATE SINK too_warm_for_too_long FROM incidents WITH (url = '-');

CREATE STREAM week AS
SELECT f.holds, ROUND(MAX(d.kinetic), 1) AS worst_day, MAX(d.peak) AS peak,
       ROUND(SUM(d.kwh), 1) AS kwh, REPEAT('█', CAST(SUM(d.kwh) / 2 AS INT)) AS energy
FROM daily AS d JOIN fridges AS f ON d.fridge = f.fridge
GROUP BY f.holds
ORDER BY kwh DESC;

CREATE SINK the_week FROM week WITH (url = '-');
