CREATE SERVICE INTERFACE iRater { rate(value BIGINT) : (rating BIGINT) };

CREATE STREAM readings (ts TIMESTAMP, machine SERVICE, value BIGINT, rating BIGINT VIRTUAL)
USING BINDING PATTERNS { iRater(machine).rate(value) : (rating) }
WITH (url = 'fake://readings');

CREATE STREAM rated AS SELECT machine, ts, rating FROM readings WHERE value > 60;

CREATE STREAM spikes AS
SELECT * FROM readings MATCH_RECOGNIZE (
  PARTITION BY machine ORDER BY ts
  MEASURES MAX(high.value) AS top, MATCH_ROWTIME() AS ts
  PATTERN (high+ low) WITHIN INTERVAL '4' SECOND
  DEFINE high AS value > 90, low AS value < 80
);

CREATE STREAM recent AS
SELECT machine, SUM(value) AS total STREAMING ON INSERTION FROM readings [2s] GROUP BY machine;
