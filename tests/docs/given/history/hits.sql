CREATE STREAM hits (ts TIMESTAMP, site STRING) WITH (url = 'hits.csv');
