CREATE STREAM hourly AS SELECT * FROM temperature;
CREATE STREAM orders AS SELECT * FROM Metrics;
