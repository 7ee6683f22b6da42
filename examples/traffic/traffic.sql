-- Where did the motorway jam this morning, and for how long?

CREATE STREAM loops  (ts TIMESTAMP, section STRING, kmh DOUBLE,   WATERMARK FOR ts AS ts);
CREATE STREAM radars (ts TIMESTAMP, site STRING,    mph DOUBLE,   WATERMARK FOR ts AS ts);
CREATE STREAM probes (ts TIMESTAMP, name STRING,    value DOUBLE, WATERMARK FOR ts AS ts);

-- One schema, whatever the source. Nothing below knows the formats.
CREATE STREAM vehicles AS
SELECT ts, section, kmh FROM loops WHERE kmh IS NOT NULL
UNION ALL SELECT ts, LOWER(site), mph * 1.609344 FROM radars
UNION ALL SELECT ts, SPLIT_PART(name, '/', 1), value * 3.6 FROM probes;

-- Extent, evolution and evaluation by time: the last two minutes, once a minute.
CREATE STREAM flow AS
SELECT section, ROUND(AVG(kmh)) AS kmh, COUNT(*) AS vehicles
STREAMING ON EVERY
FROM vehicles [RANGE 2 minute TIME SYNC 1 minute TIME]
GROUP BY section;

-- Each section's last 20 vehicles, looked at once a minute. A row says that a sign changes.
CREATE STREAM signs AS
SELECT section,
       CASE WHEN AVG(kmh) < crawl THEN 'QUEUE' WHEN AVG(kmh) < free THEN '80' ELSE 'clear' END AS sign
STREAMING ON INSERTION
FROM vehicles [RANGE 20 TUPLES PARTITION BY section SYNC 1 TUPLE EVALUATE 1 minute TIME]
GROUP BY section;

-- A jam: traffic flows, slows, crawls for three minutes or more, picks up, and flows again.
CREATE STREAM jams AS
SELECT * FROM flow MATCH_RECOGNIZE (
  PARTITION BY section
  ORDER BY ts
  MEASURES FIRST(crawling.ts) AS began, COUNT(crawling.*) AS minutes, MIN(crawling.kmh) AS slowest
  AFTER MATCH SKIP TO LAST flowing
  PATTERN (flowing slowing* crawling{3,} slowing* flowing)
  DEFINE flowing AS kmh >= free,
         crawling AS kmh < crawl,
         slowing AS kmh < free AND kmh >= crawl
);

CREATE SINK sign_changes FROM signs WITH (url = '-');
CREATE SINK the_jams FROM jams WITH (url = '-');
