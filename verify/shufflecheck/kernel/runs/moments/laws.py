"""Which chain follows which order. An order that none of them is made for is refused."""

from shufflecheck.kernel.runs.moments.chains import Chain
from shufflecheck.kernel.runs.moments.each_batch import EachBatch
from shufflecheck.kernel.runs.moments.in_order import EachPermutation, InOrder
from shufflecheck.kernel.runs.moments.shared_hessian import SharedHessian, SharedHessianOnce
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.orders import ORDER_KINDS, Law
from shufflecheck_problems.errors import Unsupported


def chain_for(steps: AffineSteps, *, whole_epochs: bool) -> type[Chain]:
    """`whole_epochs` says that no time inside an epoch will be asked for."""
    order = steps.clock.plan.order
    if not order.random or len(steps.counts) == 1:
        return InOrder
    kind = ORDER_KINDS[order.kind]
    shared = steps.field.covariance is not None and not steps.names_components
    if (kind.opening, kind.cycle) == ((Law.SHUFFLE,), (Law.REPEAT,)):
        return SharedHessianOnce if shared and whole_epochs and steps.steady else EachPermutation
    if kind.laws in ({Law.SHUFFLE}, {Law.REPLACEMENT}, {Law.SUBSETS}):
        return SharedHessian if shared else EachBatch
    raise Unsupported(f"moments are not propagated in the order {order.kind}")
