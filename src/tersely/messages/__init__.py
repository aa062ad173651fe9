"""What agents and providers exchange: typed parts, a codec for each API, the hosts' tools, and prices."""
