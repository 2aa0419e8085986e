import torch

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.cases.lines import read_lines
from harness.sides.tensors import to_tensor


def logits(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def cases_in(folder):
    """Every line must be a valid case, and no case may be there twice."""
    index = folder / "cases.txt"
    cases = list(read_lines(index.read_text(), str(index)))
    assert [case.rejection for case in cases if case.rejection] == []
    assert not cases or collect([folder]).cases == [case._replace(required=False) for case in cases]
    return cases


def saved(case):
    """Its tensors by role."""
    return {role: to_tensor(array) for role, array in inputs_of(case).arrays.items()}


def bits(value):
    """Tensors, however nested, in a form that == compares bit for bit."""
    if isinstance(value, torch.Tensor):
        flat = value.detach().contiguous().reshape(-1)
        return value.dtype, value.shape, value.requires_grad, flat.view(torch.uint8).tolist()
    return [bits(part) for part in value] if isinstance(value, list | tuple) else value
