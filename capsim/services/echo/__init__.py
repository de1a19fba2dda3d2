"""The service under load: `/work?ms=N` costs a fixed amount of CPU."""
