"""One thin translation for each agent host. Importing this package imports none of them."""
