-- When an area gets too hot, send the person in charge of it a photo from the quickest camera.

CREATE SERVICE INTERFACE iCamera {
  checkPhoto(target BYTE) : (coverage BOOLEAN, duration FLOAT)
  takePhoto(target BYTE) : (photo BLOB)
};

-- One row for each camera that is on the network now.
CREATE FINITE EXTENDED DYNAMIC RELATION Camera {
  Service      SERVICE_REFERENCE,
  FriendlyName STRING,
  Location     BYTE    VIRTUAL,
  IsCovered    BOOLEAN VIRTUAL,
  Latency      FLOAT   VIRTUAL,
  Photo        BLOB    VIRTUAL
}
USING BINDING PATTERNS {
  iCamera(Service).checkPhoto(Location) : (IsCovered, Latency)
  iCamera(Service).takePhoto(Location) : (Photo)
};

-- The readings of every thermometer that is on the network now.
CREATE INFINITE DYNAMIC RELATION Temperatures {Area STRING, Temperature FLOAT};

CREATE TABLE Managers (Area STRING, Contact STRING) WITH (url = 'managers.csv');

-- Only the reading that crosses the threshold, so that one fire is one alert.
CREATE STREAM Overheating AS
SELECT ts, Area, Temperature
FROM (SELECT *, LAG(Temperature) OVER (PARTITION BY Area ORDER BY ts) AS Before FROM Temperatures)
WHERE Temperature > threshold AND COALESCE(Before, threshold) <= threshold;

-- Every camera is asked how long it would take, and only the quickest takes the photo.
CREATE STREAM Photos AS
SELECT Area, Optimum.Temperature, Optimum.FriendlyName AS Camera, Optimum.Photo
STREAMING ON INSERTION
FROM Overheating [now], Camera
WHERE Camera.Location = Overheating.Area AND IsCovered
GROUP BY Area
COLLAPSE Temperature, FriendlyName, Photo INTO Optimum USING Latency ASC;

CREATE STREAM Alerts AS
SELECT p.*, m.Contact FROM Photos AS p LEFT JOIN Managers AS m ON p.Area = m.Area;

CREATE STREAM Arrivals AS SELECT FriendlyName STREAMING ON INSERTION FROM Camera;
CREATE STREAM Departures AS SELECT FriendlyName STREAMING ON DELETION FROM Camera;

CREATE STREAM Log AS
SELECT FriendlyName || ' has come' AS Event FROM Arrivals
UNION ALL SELECT FriendlyName || ' has gone' FROM Departures
UNION ALL SELECT 'area ' || Area || ' is too hot: photo by ' || Camera FROM Alerts;
