CREATE STREAM BySite AS
SELECT window_end, site, AVG(reading) AS mean
FROM TUMBLE(Meter, ts, INTERVAL '1' MINUTE)
GROUP BY site, window_start, window_end;

CREATE STREAM ByMeter AS
SELECT window_end, id, AVG(reading) AS mean
FROM TUMBLE(Meter, ts, INTERVAL '1' MINUTE)
GROUP BY id, window_start, window_end
HAVING AVG(reading) > 90;

CREATE STREAM Jumps AS
SELECT * FROM (
  SELECT ts, id, reading - LAG(reading) OVER (PARTITION BY id ORDER BY ts) AS jump FROM Meter
) WHERE jump > 97;
