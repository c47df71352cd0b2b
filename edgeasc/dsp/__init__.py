"""Reassignment, concentration and scalograms: arrays in, arrays out."""
