"""Writes the fixtures in this folder with NumPy and the safetensors library."""

import pathlib

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

here = pathlib.Path(__file__).parent
grid = np.arange(1, 7).reshape(2, 3)
codes = "u1 i1 i2 i4 i8 f2 f4 f8 u2 u4 u8".split()
arrays = {code: grid.astype(code) for code in codes}
for code in codes:
    info = np.finfo(code) if code[0] == "f" else np.iinfo(code)
    arrays[code][1, 2] = 2**63 - 1 if code == "u8" else info.max if code[0] == "u" else info.min
arrays.update(b1=grid > 3, scalar=np.array(2.5), empty=np.zeros((0, 3), "f4"))

save_file(
    {**arrays, "bf16": grid.astype(ml_dtypes.bfloat16), 'na\u00efve "name"': grid.astype("f4")},
    here / "all.safetensors",
    metadata={"format": "np", "note": "two\nlines"},
)
arrays.update(
    big_endian=grid.astype(">f4"),
    fortran=np.asfortranarray(np.arange(1, 13, dtype="i4").reshape(2, 3, 2)),
    complex=grid.astype("c8"),
    records=np.zeros(2, [("x", "f4")]),
    too_large=np.array([2**63], "u8"),
)
for name, values in arrays.items():
    np.save(here / f"{name}.npy", values)
with open(here / "version3.npy", "wb") as file:
    np.lib.format.write_array(file, grid.astype("f8"), version=(3, 0))
