"""Q4_K, which on x86 reads prompts much faster than Q4_0. The gguf library can't write it, but llama.cpp can."""

import ctypes
from functools import cache
from importlib import import_module
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

KIND = gguf.GGMLQuantizationType.Q4_K


def fits(columns: int) -> bool:
    """A row must be whole blocks, and this build of the runtime must export its quantiser."""
    return columns % gguf.QK_K == 0 and _quantise_chunk() is not None


def quantise(rows: NDArray[np.float32]) -> NDArray[np.uint8]:
    rows = np.ascontiguousarray(rows, np.float32)
    packed = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, KIND), np.uint8)
    _quantise_chunk()(KIND, rows.ctypes.data, packed.ctypes.data, 0, *rows.shape, None)
    return packed


@cache
def _quantise_chunk() -> Any:
    function = getattr(ctypes.CDLL(import_module("xllamacpp.xllamacpp").__file__), "ggml_quantize_chunk", None)
    if function:
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        function.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    return function
