"""Each array library on each device."""

from dataclasses import dataclass

import lanework as lw
import numpy as np
import pytest

needs_gpu = pytest.mark.skipif(lw.why_not_gpu() is not None, reason="needs a GPU")


def host(array):
    if isinstance(array, lw.ByteStrings | lw.WideKeys):
        return array.to_list()
    if isinstance(array, tuple):
        return list(zip(*lists(*array), strict=True))
    if hasattr(array, "cpu"):
        return array.detach().cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def lists(*arrays):
    return [array if isinstance(array, list) else array.tolist() for array in map(host, arrays)]


@dataclass
class Backend:
    library: str
    device: str

    def __post_init__(self):
        self.module = pytest.importorskip(self.library)
        if self.library == "jax" and self.device == "cuda" and self.module.default_backend() != "gpu":
            pytest.skip("needs JAX's CUDA plugin")

    def array(self, values, dtype="int64"):
        array = np.array(values, dtype)
        if self.library == "torch":
            return self.module.from_numpy(array).to(self.device)
        if self.library == "jax":
            with self.module.enable_x64(True):
                return self.module.device_put(array, self.module.devices(self.device)[0])
        return self.module.asarray(array)

    def strings(self, strings):
        offsets = np.cumsum([0, *map(len, strings)])
        return lw.ByteStrings(self.array(offsets), self.array(list(b"".join(strings)), "uint8"))

    def keys(self, keys, dtype):
        """A list of keys of any type, as this library's arrays."""
        if isinstance(dtype, tuple):
            return tuple(self.array([key[place] for key in keys], field) for place, field in enumerate(dtype))
        if dtype == "bytes16":
            return self.array(np.reshape(list(b"".join(keys)), (-1, 16)), "uint8")
        if dtype in ("uint128", "int128"):
            halves = np.array([[key % 2**64, (key >> 64) % 2**64] for key in keys], "uint64")
            return self.array(halves.reshape(-1, 2), "uint64")
        return self.strings(keys) if dtype == "bytes" else self.array(keys, dtype)

    def read(self, *results):
        """As lists, having checked that they are this library's, and on this device."""
        model = self.array([])
        for result in results:
            arrays = result.data if isinstance(result, lw.ByteStrings | lw.WideKeys) else result
            for array in arrays if isinstance(arrays, tuple) else [arrays]:
                assert type(array) is type(model)
                assert array.device == model.device
        return lists(*results)


ALL = [pytest.param((library, "cpu"), id=f"{library}-cpu") for library in ("numpy", "torch", "jax")] + [
    pytest.param((library, "cuda"), id=f"{library}-gpu", marks=needs_gpu)
    for library in ("numpy", "torch", "cupy", "jax")
]
