CREATE STREAM readings (ts TIMESTAMP, celsius DOUBLE);
CREATE STREAM warm AS SELECT * FROM readings WHERE celsius > 8;
SELECT window_start, MAX(celsius) AS peak FROM TUMBLE(warm, ts, INTERVAL '1' HOUR) GROUP BY window_start;
