"""Ways to run a call through the registered operators."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def needs_torch(version, reason):
    return pytest.mark.skipif(torch.__version__ < version, reason=f"before {version}, {reason}")


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, fullgraph=True, **options)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "rifflebox":
            self.calls.append((operator, arguments))
        return operator(*arguments, **options or {})


def opcheck(function, *inputs, with_gradients=True):
    """Check each registered operator that `function` calls, on the same arguments."""
    with Recorder() as recorder:
        function(*inputs)
    for operator, arguments in recorder.calls:
        # Neither is ever given a tensor that needs a gradient.
        is_constant = operator._schema.is_mutable or operator.__name__ == "list_like.default"
        leaves = tree_map_only(
            torch.Tensor,
            lambda x, constant=is_constant: x.detach().requires_grad_(
                with_gradients and x.is_floating_point() and not constant
            ),
            arguments,
        )
        assert set(torch.library.opcheck(operator, leaves).values()) == {"SUCCESS"}
    return {operator.__name__.removesuffix(".default") for operator, _ in recorder.calls}
