CREATE STREAM demand AS
SELECT window_time AS ts, COUNT(*) / 2 AS rate
FROM TUMBLE(Request, ts, INTERVAL '2' SECOND)
GROUP BY window_start, window_end, window_time;

CREATE STREAM fleet AS
SELECT window_time AS ts, COUNT(DISTINCT id) AS devices
FROM TUMBLE(Usage, ts, INTERVAL '2' SECOND)
GROUP BY window_start, window_end, window_time;

-- A request keeps a device busy for a second, and a fifth more are held in reserve.
CREATE STREAM situation AS
SELECT a.ts, a.response_ms, f.devices,
       CAST(ROUND(d.rate / 10) * 10 AS BIGINT) AS load,
       f.devices - CAST(CEIL(d.rate * 1.2) AS BIGINT) AS spare
FROM AverageResponse a
JOIN demand d ON d.ts = a.ts
JOIN fleet f ON f.ts = a.ts;

-- The batch layer: the same `situation`, over history. How many devices did each load take?
CREATE TABLE remedies WITH (refresh = '1 hr', over = '30 days') AS
SELECT load, MAX(devices) AS devices FROM situation GROUP BY load;

-- The serving layer: the present, beside what the past says of it.
CREATE STREAM advice AS
SELECT s.ts, s.response_ms, s.devices, r.devices AS needed_before
FROM situation s LEFT JOIN remedies r ON r.load = s.load;
