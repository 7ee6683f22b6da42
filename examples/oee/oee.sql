-- A machine reports a value only when it changes, so the others are NULL in that row.
CREATE STREAM machine (ts TIMESTAMP, id STRING, state STRING, parts BIGINT, rejects BIGINT);
CREATE TABLE shifts WITH (url = 'shifts.csv');
CREATE TABLE machines WITH (url = 'machines.csv');

CREATE FUNCTION share(part, whole) AS round(part / NULLIF(whole, 0), 3);

CREATE STREAM totals AS
SELECT id, name AS shift, window_start AS began,
  duration_where(state <> 'BREAK') AS planned,
  duration_where(state = 'RUN') AS running,
  increase(parts) AS made,
  increase(parts) - increase(rejects) AS good
FROM PERIODS(machine, ts, shifts)
GROUP BY id, name, window_start;

CREATE STREAM oee AS
SELECT began, shift, id,
  share(running, planned) AS availability,
  share(made * cycle_seconds, running) AS performance,
  share(good, made) AS quality,
  share(good * cycle_seconds, planned) AS oee
FROM totals LEFT JOIN machines USING (id);
