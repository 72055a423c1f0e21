"""The part of DLPack that is spoken in Python: devices and streams."""

from __future__ import annotations

from typing import Any

from . import _core

_CPU, _CUDA, _PINNED_HOST, _CUDA_MANAGED = 1, 2, 3, 13
HOST = (_CPU, 0)
_NO_STREAM, _DEFAULT_STREAM = -1, 1


def address_of(device: _core.Device) -> tuple[int, int]:
    kind, _, number = device.name.partition(":")
    if kind in ("cpu", "reference"):
        return HOST
    if kind == "cuda" and number.isdigit():
        return _CUDA, int(number)
    raise BufferError(
        f"DLPack needs one cpu or cuda device, and the array is on {device.name}; see Array.numpy"
    )


def lend(
    buffer: _core.Buffer, device: _core.Device, code: int, rank: int, stream: Any, max_version: Any
) -> object:
    address = address_of(device)
    if address != HOST and stream != _NO_STREAM:
        _core.precede(device, stream or _DEFAULT_STREAM)
    return _core.lend(buffer, code, rank, address, max_version is not None and max_version[0] >= 1)


def borrow(source: Any) -> tuple[_core.Buffer, int, int]:
    if not hasattr(source, "__dlpack_device__"):
        raise TypeError(f"from_dlpack: a {type(source).__name__} does not speak DLPack; use array()")
    kind, number = source.__dlpack_device__()
    if kind not in (_CPU, _PINNED_HOST, _CUDA, _CUDA_MANAGED):
        raise BufferError(f"from_dlpack: the array is on a device of kind {kind}, not on the host or on CUDA")
    is_on_host = kind in (_CPU, _PINNED_HOST)
    device = _core.Device("cpu" if is_on_host else f"cuda:{number}")
    stream = None if is_on_host else _core.stream_of(device)
    try:
        capsule = source.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = source.__dlpack__(stream=stream)
    return _core.borrow(capsule, device)
