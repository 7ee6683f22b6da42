"""What Modbus, OPC UA and Sparkplug B share."""
