-- The worst air on each floor.
CREATE STREAM FloorAir AS
SELECT floor, MAX(co2) AS co2
FROM TUMBLE(Room, ts, INTERVAL '5' MINUTE)
GROUP BY floor, window_start, window_end;

-- A room that gets colder three readings running, and by how much.
CREATE STREAM Chills AS
SELECT id AS room, fall, ts
FROM Room MATCH_RECOGNIZE (
  PARTITION BY id ORDER BY ts
  MEASURES warm.celsius - LAST(colder.celsius) AS fall, MATCH_ROWTIME() AS ts
  AFTER MATCH SKIP TO NEXT ROW
  PATTERN (warm colder{3}) WITHIN INTERVAL '15' MINUTE
  DEFINE colder AS celsius < PREV(celsius)
);

-- heat.flow.json reads this.
CREATE STREAM HourlyHeat AS
SELECT id AS meter, window_start AS hour, increase(kwh) AS kwh
FROM TUMBLE(HeatMeter, ts, INTERVAL '1' HOUR)
GROUP BY id, window_start, window_end;
