"""The methods as PyTorch optimisers. Nothing in the core imports this package."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("this needs PyTorch: install shufflecheck with its `torch` extra", name="torch")

from shufflecheck.optim.named import SGDA, SMG, SSMG, scheduler
from shufflecheck.optim.optimizer import MethodOptimizer

__all__ = ["SGDA", "SMG", "SSMG", "MethodOptimizer", "scheduler"]
