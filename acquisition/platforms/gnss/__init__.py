"""A plain GNSS receiver, through gpsd or as NMEA on a serial port."""
