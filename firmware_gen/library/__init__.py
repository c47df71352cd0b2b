"""The exported C library: front end, network, labels and listening."""
