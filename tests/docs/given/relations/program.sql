CREATE STREAM temperatures WITH (url = 'temperatures.csv');
CREATE STREAM prices WITH (url = 'prices.csv');
CREATE STREAM calls WITH (url = 'calls.csv');
CREATE STREAM sightings WITH (url = 'sightings.csv');
CREATE DYNAMIC RELATION phones (name STRING PRIMARY KEY, number STRING) WITH (url = 'phones.csv');
