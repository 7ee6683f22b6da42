CREATE STREAM batches (id BIGINT, ts TIMESTAMP);
CREATE STREAM cpu (ts TIMESTAMP, host STRING, usage_idle DOUBLE);
CREATE STREAM disk (ts TIMESTAMP, host STRING, free BIGINT);
CREATE STREAM hourly AS SELECT host AS sensor, ts AS window_start, usage_idle FROM cpu;
