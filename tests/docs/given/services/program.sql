CREATE SERVICE INTERFACE iProbe { reach(room STRING) : (metres DOUBLE) };
CREATE SERVICE INTERFACE iScale { weigh() : (kg DOUBLE) };
CREATE SERVICE INTERFACE iWeather { forecast(city STRING) : (celsius DOUBLE) };
CREATE SERVICE INTERFACE iCamera { takePhoto(target STRING) : (photo BLOB) };
CREATE DYNAMIC RELATION cameras (service SERVICE);
CREATE STREAM temperatures (service STRING, CurrentTemperature DOUBLE);
