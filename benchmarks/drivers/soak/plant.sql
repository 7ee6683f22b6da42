CREATE STREAM means AS
SELECT sensor, window_start, AVG(value) AS mean
FROM HOP(Reading, ts, INTERVAL '10' SECOND, INTERVAL '30' SECOND)
GROUP BY sensor, window_start, window_end;

CREATE STREAM lives AS
SELECT sensor, window_start, COUNT(*) AS readings
FROM SESSION(Reading PARTITION BY sensor, ts, INTERVAL '10' SECOND)
WHERE probe IS NULL
GROUP BY sensor, window_start, window_end;

CREATE STREAM spikes AS
SELECT * FROM Reading MATCH_RECOGNIZE (
  PARTITION BY sensor ORDER BY ts
  MEASURES MAX(high.value) AS top, MATCH_ROWTIME() AS ts
  PATTERN (low high+ again) WITHIN INTERVAL '20' SECOND
  DEFINE low AS value < 80, high AS value > 90, again AS value < 80
);
