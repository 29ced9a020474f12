"""One permutation of components that differ only by offsets."""

import pytest
from affine_runs import COUNTING, SHARED_LINE, VARYING, agree, steps_of

from shufflecheck.kernel.runs.moments.shared_hessian import SharedHessianOnce
from shufflecheck_problems.errors import Unsupported


@pytest.mark.parametrize("batch", [1, 2])
def test_the_end_of_each_epoch_knows_its_own_epoch(batch):
    agree(SHARED_LINE, "last-gap", "so", 3, method=VARYING, batch=batch)


@pytest.mark.parametrize(("method", "stop"), [("sgd", 1), (COUNTING, 3)], ids=["inside an epoch", "steps that differ"])
def test_it_goes_only_by_whole_epochs_of_like_steps(method, stop):
    with pytest.raises(Unsupported, match="whole epochs"):
        SharedHessianOnce(steps_of(SHARED_LINE, "so", 2, method=method)).between(0, stop)
