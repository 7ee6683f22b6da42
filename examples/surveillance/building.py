"""Run a simulated building: thermometers and cameras that come and go, and now and then a fire."""

import argparse
import itertools
import random
import signal
import struct
import sys
import time
import zlib
from contextlib import ExitStack, suppress

from upnp_device import UpnpDevice, action

AREAS = "ABCD"
USUAL, FIRE = 21.0, 48.0


class Thermometer(UpnpDevice):
    def __init__(self, area, heat, ssdp_port):
        super().__init__(f"thermometer {area}", ssdp_port, Area=area)
        self._area, self._heat = area, heat

    @action(Temperature=float)
    def getTemperature(self):  # noqa: N802
        return [round(random.gauss(self._heat[self._area], 0.3), 1)]


class Camera(UpnpDevice):
    """It sees two areas. One with a higher number takes longer to turn."""

    def __init__(self, number, heat, ssdp_port, max_age):
        super().__init__(f"camera {number}", ssdp_port, max_age=max_age)
        self._number, self._heat = number, heat
        self._sees = {AREAS[(number + step) % len(AREAS)] for step in (0, 1)}
        self.calls = []

    @action(coverage=bool, duration=float)
    def checkPhoto(self, target: str):  # noqa: N802
        self.calls.append(("checkPhoto", target))
        return target in self._sees, 0.1 + self._number / 100

    @action(photo=bytes)
    def takePhoto(self, target: str):  # noqa: N802
        self.calls.append(("takePhoto", target))
        return [picture(f"{self.name}, area {target}", self._heat[target])]


class Building(ExitStack):
    def __init__(self, ssdp_port=1900, cameras=20, max_age=6):
        super().__init__()
        self.heat = dict.fromkeys(AREAS, USUAL)
        self.thermometers = [Thermometer(area, self.heat, ssdp_port) for area in AREAS]
        self.cameras = [Camera(n, self.heat, ssdp_port, max_age) for n in range(cameras)]
        for device in self.thermometers + self.cameras:
            self.enter_context(device)


def picture(title, celsius, size=96):
    """Return a PNG such as a thermal camera takes: a glow, which is brighter when it is hot."""

    def pixel(x, y):
        glow = min(1, max(0, celsius / FIRE - abs(complex(x - size / 2, y - size * 0.7)) / size))
        return int(255 * glow), int(255 * glow**3), int(90 * (1 - glow))

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    lines = (b"\0" + bytes(c for x in range(size) for c in pixel(x, y)) for y in range(size))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [
            chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0)),
            chunk(b"tEXt", b"Title\0" + title.encode()),
            chunk(b"IDAT", zlib.compress(b"".join(lines))),
            chunk(b"IEND", b""),
        ]
    )


def live(building, pause):
    for area in itertools.cycle(AREAS):
        camera, thermometer = (
            random.choice(building.cameras[:6]),
            random.choice(building.thermometers),
        )
        says_goodbye = random.random() < 0.7
        print(f"{camera.name} is {'switched off' if says_goodbye else 'unplugged'}", flush=True)
        camera.switch_off(says_goodbye)
        thermometer.switch_off()
        time.sleep(pause)
        thermometer.switch_on()
        print(f"a fire starts in area {area}", flush=True)
        building.heat[area] = FIRE
        time.sleep(pause)
        building.heat[area] = USUAL
        camera.switch_on()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ssdp-port", type=int, default=1900)
    parser.add_argument("--pause", type=float, default=5, help="seconds between events")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Building(options.ssdp_port) as building, suppress(KeyboardInterrupt):
        live(building, options.pause)
