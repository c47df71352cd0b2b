"""Firmware images that several tests read."""

import functools

from firmware_gen.firmware.boards import load_board
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.library.settings import ListenSettings
from tests.library.classifiers import classifier


@functools.cache
def image_for(name):
    return fit_firmware(classifier(), ListenSettings(), *load_board(name), name="scene")[1]
