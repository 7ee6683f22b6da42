CREATE STREAM daily AS
SELECT window_start AS day, name, COUNT(celsius) AS readings, MIN(celsius) AS lowest,
       ROUND(time_weighted_avg(celsius), 1) AS mean, MAX(celsius) AS highest, MAX(most) AS most
FROM TUMBLE(Probe, ts, INTERVAL '1' DAY)
GROUP BY name, window_start, window_end;
