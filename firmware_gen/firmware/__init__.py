"""Firmware for a board: boards as data, linked images, and flashing."""
