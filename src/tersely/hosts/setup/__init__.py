"""Put tersely into a host, check it, and take it out. Nothing here runs on the hook's path."""
