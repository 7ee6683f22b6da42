CREATE STREAM readings (ts TIMESTAMP, machine STRING, value BIGINT) WITH (url = 'fake://readings');
CREATE STREAM limits (ts TIMESTAMP, machine STRING, most BIGINT) WITH (url = 'fake://log');

CREATE STREAM totals AS
SELECT machine, window_start, SUM(value) AS total, increase(value) AS rise
FROM TUMBLE(readings, ts, INTERVAL '3' SECOND)
GROUP BY machine, window_start, window_end;

CREATE STREAM spells AS
SELECT machine, window_start, COUNT(*) AS n
FROM SESSION(readings PARTITION BY machine, ts, INTERVAL '1.2' SECOND)
GROUP BY machine, window_start, window_end;

CREATE STREAM pairs AS
SELECT r.machine, r.ts, r.value, l.most
FROM readings r JOIN limits l
  ON l.machine = r.machine AND l.ts BETWEEN r.ts - INTERVAL '2' SECOND AND r.ts;
