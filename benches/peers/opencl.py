"""PyOpenCL's arrays on a GPU, or else on a CPU. It takes and prints what arrays.py does."""

import importlib
import sys

import arrays
import numpy as np


def main() -> None:
    _, sizes, only = sys.argv[1:]
    names = ["", ".array", ".clmath", ".clrandom"]
    cl, array, math, random = (importlib.import_module(f"pyopencl{name}") for name in names)
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    best = max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))
    queue = cl.CommandQueue(cl.Context([best]))
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    generator = random.PhiloxGenerator(queue.context, seed=0)

    def uniform(count: int) -> object:
        return generator.uniform(queue, (count,), np.float32, allocator=pool)

    library = arrays.Library("PyOpenCL", array, uniform, lambda _: queue.finish(), id)
    works: dict[str, arrays.Work] = {
        "add_f32": lambda x, y, z: x + y,
        "chain_f32": lambda x, y, z: math.exp(-x * y) + 2 * z,
        "sum_f32": lambda x, y, z: array.sum(x),
        "scan_f32": lambda x, y, z: array.cumsum(x),
        "uniform_f32": lambda x, y, z: generator.fill_uniform(z),
    }
    for bits in map(int, sizes.split(",")):
        arrays.report(library, works, bits, only)


if __name__ == "__main__":
    main()
