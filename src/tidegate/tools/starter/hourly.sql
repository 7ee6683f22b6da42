-- SQL and designs share their names. To see this stream: tidegate run . --output hourly=-
CREATE STREAM hourly AS
SELECT id, window_start, ROUND(time_weighted_avg(celsius), 1) AS mean, MAX(celsius) AS peak
FROM TUMBLE(Thermometer, ts, INTERVAL '1' HOUR)
GROUP BY id, window_start, window_end;
