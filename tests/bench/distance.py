"""Puts a server of the lab's internet further away, by holding every packet on its way there."""
import collections
import fcntl
import os
import select
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

from lab import Lab, network

from .measure import Unavailable

DEVICE = "far0"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454ca, 0x1, 0x1000


def _open_device(address: str) -> int:
    """The device and its route go when the descriptor is closed."""
    try:
        device = os.open("/dev/net/tun", os.O_RDWR)
    except OSError as error:
        raise Unavailable(f"/dev/net/tun cannot be opened ({error.strerror})") from error
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", DEVICE.encode(), IFF_TUN | IFF_NO_PI))
    # The answers come back by the cable, which a check of the reverse path would refuse.
    for interface in ("all", "eth0"):
        Path("/proc/sys/net/ipv4/conf", interface, "rp_filter").write_text("0")
    subprocess.run(["ip", "-batch", "-"], text=True, check=True, env={"PATH": network.PATH},
                   input=f"link set {DEVICE} up\nroute add {address} dev {DEVICE} src {network.HOST_ADDRESS}\n")
    return device


def _carry(device: int, outlet: socket.socket, address: str, delay_s: float, stop: threading.Event) -> None:
    held: collections.deque[tuple[float, bytes]] = collections.deque()
    while not stop.is_set():
        wait_s = max(0, held[0][0] - time.monotonic()) if held else 0.1
        # The kernel also solicits routers on the device, in IPv6.
        if select.select([device], [], [], wait_s)[0] and (packet := os.read(device, 1 << 16))[0] >> 4 == 4:
            held.append((time.monotonic() + delay_s, packet))
        while held and held[0][0] <= time.monotonic():
            outlet.sendto(held.popleft()[1], (address, 0))


def move_away(lab: Lab, address: str, round_trip_s: float) -> None:
    """Until the lab is reset. The address is IPv4."""
    device, stop = _open_device(address), threading.Event()
    lab.defer(os.close, device)
    with lab.inside("internet"):
        outlet = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
    lab.defer(outlet.close)
    carrier = threading.Thread(target=_carry, args=(device, outlet, address, round_trip_s, stop), daemon=True)
    carrier.start()
    lab.defer(carrier.join)
    lab.defer(stop.set)
