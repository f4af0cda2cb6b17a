"""Turns the caller's tables and arrays, of any library and on any device, into the C library's."""
