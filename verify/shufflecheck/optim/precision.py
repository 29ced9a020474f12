"""The numbers in which a step is computed: real, and at least float32.

In bfloat16 a sum stops growing after 256 equal terms, and in float16 the square of a small gradient is 0.
A complex number is two real coordinates, as in PyTorch's own optimisers."""

import torch

_WIDE_AND_REAL = (torch.float32, torch.float64)


def buffer_type(parameter: torch.Tensor) -> torch.dtype:
    """The parameter's type, or single precision if that is wider."""
    if parameter.dtype in (torch.float64, torch.complex128):
        return parameter.dtype
    if parameter.is_complex():
        return torch.complex64
    return torch.float32


def as_buffer(value: torch.Tensor | float, parameter: torch.Tensor) -> torch.Tensor:
    """A copy of `value`, with the parameter's shape and device, in the type of its buffers."""
    buffer = torch.empty_like(parameter, dtype=buffer_type(parameter))
    if isinstance(value, torch.Tensor):
        return buffer.copy_(value)
    return buffer.fill_(value)


def coordinates(tensor: torch.Tensor) -> torch.Tensor:
    """Its real coordinates. They share its memory unless it had to be widened."""
    if tensor.dtype in _WIDE_AND_REAL:
        return tensor
    wide = tensor.to(buffer_type(tensor))
    if wide.is_complex():
        return torch.view_as_real(wide.resolve_conj())
    return wide


def store(tensors: list[torch.Tensor], values: list[torch.Tensor]) -> None:
    """Writes changed `coordinates` back. A narrow parameter is rounded here, once a step."""
    for tensor, value in zip(tensors, values, strict=True):
        if value is tensor:
            continue
        if tensor.is_complex():
            tensor.copy_(torch.view_as_complex(value))
        else:
            tensor.copy_(value)
