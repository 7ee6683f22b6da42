CREATE STREAM readings (ts TIMESTAMP, value DOUBLE);
CREATE STREAM hourly AS SELECT * FROM readings WHERE value > limit;
