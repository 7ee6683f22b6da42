CREATE SERVICE INTERFACE iRater { rate(value BIGINT) : (rating BIGINT) };

CREATE STREAM readings (ts TIMESTAMP, machine SERVICE, value BIGINT, rating BIGINT VIRTUAL)
USING BINDING PATTERNS { iRater(machine).rate(value) : (rating) };
CREATE STREAM limits (ts TIMESTAMP, machine STRING, most BIGINT, PRIMARY KEY (machine));
CREATE FINITE DYNAMIC RELATION owners (ts TIMESTAMP, machine STRING PRIMARY KEY, most BIGINT);
CREATE TABLE halls (machine STRING, hall STRING) WITH (url = 'halls.csv');
CREATE TABLE shifts (name STRING, days STRING, start TIME, end TIME) WITH (url = 'shifts.csv');
CREATE MODEL levels WITH (url = 'levels.model.json');

CREATE STREAM totals AS
SELECT machine, window_start, SUM(value) AS total, increase(value) AS rise, median(value) AS middle
FROM HOP(readings, ts, INTERVAL '10' MINUTE, INTERVAL '30' MINUTE)
GROUP BY machine, window_start, window_end;

CREATE STREAM filled AS
SELECT machine, window_start, AVG(value) AS mean FROM TUMBLE(readings, ts, INTERVAL '10' MINUTE)
WHERE value > 50 GROUP BY machine, window_start, window_end FILL(LINEAR);

CREATE STREAM spells AS
SELECT machine, window_start, COUNT(*) AS n
FROM SESSION(readings PARTITION BY machine, ts, INTERVAL '10' MINUTE)
GROUP BY machine, window_start, window_end;

CREATE STREAM busy AS
SELECT machine, name, window_start, duration_where(value > 50) AS seconds
FROM PERIODS(readings, ts, shifts) GROUP BY machine, name, window_start;

CREATE STREAM running AS
SELECT machine, ts, SUM(value) OVER (PARTITION BY machine ORDER BY ts) AS so_far FROM readings;

CREATE STREAM smooth AS
SELECT machine, ts, SUM(value) OVER (PARTITION BY machine ORDER BY ts ROWS 3 PRECEDING) AS near
FROM readings;

CREATE STREAM highest AS
SELECT machine, value FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY value DESC) AS place
  FROM TUMBLE(readings, ts, INTERVAL '1' HOUR)
) WHERE place <= 2;

CREATE STREAM firsts AS
SELECT machine, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY machine ORDER BY ts) AS place FROM readings
) WHERE place = 1;

CREATE STREAM few AS SELECT machine, value FROM readings LIMIT 28;

CREATE STREAM pairs AS
SELECT r.machine, r.value, l.most FROM readings r JOIN limits l
  ON l.machine = r.machine AND l.ts BETWEEN r.ts - INTERVAL '20' MINUTE AND r.ts;

CREATE STREAM hourly_pairs AS
SELECT r.machine, r.value, l.most
FROM TUMBLE(readings, ts, INTERVAL '1' HOUR) r JOIN TUMBLE(limits, ts, INTERVAL '1' HOUR) l
  ON l.machine = r.machine AND l.window_start = r.window_start AND l.window_end = r.window_end;

CREATE STREAM judged AS
SELECT r.machine, r.value, l.most, h.hall
FROM readings r JOIN limits FOR SYSTEM_TIME AS OF r.ts l ON l.machine = r.machine
JOIN halls h ON h.machine = r.machine;

CREATE STREAM spikes AS
SELECT * FROM readings MATCH_RECOGNIZE (
  PARTITION BY machine ORDER BY ts
  MEASURES COUNT(high.*) AS n, MATCH_ROWTIME() AS ts
  PATTERN (high+ low) WITHIN INTERVAL '1' HOUR
  DEFINE high AS value > 90, low AS value < 80
);

CREATE STREAM recent AS
SELECT r.machine, SUM(r.value) AS total, MAX(o.most) AS most STREAMING ON INSERTION
FROM readings [20 min] r JOIN owners o ON o.machine = r.machine GROUP BY r.machine;

CREATE STREAM leaders AS
SELECT machine, value STREAMING ON EVERY FROM readings [ROWS 6] ORDER BY value DESC LIMIT 1;

CREATE STREAM rated AS SELECT machine, value, rating FROM readings WHERE value > 90;

CREATE STREAM labelled AS SELECT machine, value, cluster FROM levels(readings);

CREATE STREAM by_shift AS
SELECT name, window_start, COUNT(*) AS n FROM PERIODS(readings, ts, shifts) GROUP BY name, window_start;

CREATE STREAM ever AS
SELECT h.hall, MAX(r.value) AS most STREAMING ON INSERTION
FROM readings r JOIN halls h ON h.machine = r.machine GROUP BY h.hall;

CREATE STREAM in_spells AS
SELECT machine, value, window_end FROM SESSION(readings PARTITION BY machine, ts, INTERVAL '6' MINUTE);

CREATE STREAM Peaks AS
SELECT hall, MAX(value) AS total FROM TUMBLE(Meter, ts, INTERVAL '10' MINUTE)
GROUP BY hall, window_start, window_end;

CREATE STREAM Dampest AS
SELECT MAX(damp) AS value FROM TUMBLE(Probe, ts, INTERVAL '1' DAY) GROUP BY window_start, window_end;
