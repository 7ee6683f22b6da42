CREATE STREAM readings (ts TIMESTAMP, sensor STRING, value DOUBLE) WITH (url = 'readings.csv');
