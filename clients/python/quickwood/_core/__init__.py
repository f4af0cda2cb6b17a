"""The way to the C library: its functions, errors, messages, parameters and cluster."""
