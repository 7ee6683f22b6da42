"""The line protocol of InfluxDB and Telegraf."""
