"""Copies of the programs that load a library of the tests' own, and the orders for mishaps.c."""
import contextlib
import ctypes
import mmap
import shutil
import subprocess
from pathlib import Path

from lab.network import PATH, ROOT

ROLES = ["nobody", "keeper", "proxy", "shim", "server", "helper"]


@contextlib.contextmanager
def programs_with(lab, source):
    """Gives their folder. LD_PRELOAD would not do: the proxy and the shim start with an empty environment."""
    folder = Path(shutil.copytree(lab.bin, ROOT / source.stem))
    library = folder / "library.so"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    for program in folder.glob("lychgate*"):
        subprocess.run(["patchelf", "--add-needed", library, program], check=True)
    yield folder
    shutil.rmtree(folder)


class Orders(ctypes.Structure):
    """Running processes see a change at once. `env` makes `lychgate` the copy."""
    _fields_ = [(name, ctypes.c_int64) for name in ("victim", "allocations", "failing_allocation", "clock_s")]

    @classmethod
    def open(cls, lab, folder):
        with lab.write(lab.files / "orders", bytes(ctypes.sizeof(cls)), 0o666).open("r+b") as file:
            orders = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        orders.env = {"PATH": f"{folder}:{PATH}"}
        return orders

    @contextlib.contextmanager
    def aimed(self, role, failing_allocation):
        """Afterwards, `allocations` says how many the role's processes made."""
        self.allocations, self.failing_allocation = 0, failing_allocation
        self.victim = ROLES.index(role)
        try:
            yield
        finally:
            self.victim = ROLES.index("nobody")
