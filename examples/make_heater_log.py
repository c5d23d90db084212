"""Writes heater.csv: two simulated hours of a bench heater, driven by random steps of power.

The element warms a plate, whose temperature is logged, and the plate loses heat to a draughty room.

    python3 examples/make_heater_log.py > examples/heater.csv
"""

import math
import random

ROOM = 21.0  # degrees C
RISE = 0.7  # degrees above the room for each percent of power, once settled
ELEMENT_SECONDS, PLATE_SECONDS = 8.0, 60.0
SAMPLE_SECONDS, SAMPLES = 5, 1440
DRAUGHT, SENSOR_NOISE = 0.12, 0.02  # standard deviations for each sample, in degrees


def settled(seconds: float) -> float:
    """The share of a step that a lag of so many seconds covers in one sample."""
    return 1 - math.exp(-SAMPLE_SECONDS / seconds)


def main() -> None:
    chance = random.Random(1)
    element = plate = ROOM
    power = held_for = 0
    print("time,power,temperature")
    for sample in range(SAMPLES):
        if held_for == 0:
            power, held_for = chance.randrange(0, 101, 5), chance.randint(2, 16)
        held_for -= 1
        print(f"{sample * SAMPLE_SECONDS},{power},{plate + chance.gauss(0, SENSOR_NOISE):.2f}")
        element += settled(ELEMENT_SECONDS) * (ROOM + RISE * power - element)
        plate += settled(PLATE_SECONDS) * (element - plate) + chance.gauss(0, DRAUGHT)


if __name__ == "__main__":
    main()
