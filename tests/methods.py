"""Every method, at settings quick enough to run against every kind of input."""

from functools import partial

import omicsbridge as ob

LINEAR = {
    "cca": partial(ob.tl.cca, n_comps=2),
    "group_cca": partial(ob.tl.group_cca, n_comps=2, objective="maxvar"),
    "sparse_cca": partial(ob.tl.sparse_cca, n_comps=2, sparsity=0.7, tol=1e-9),
    "group_sparse_cca": partial(ob.tl.group_sparse_cca, n_comps=2, group_penalty=0.1, feature_penalty=0.1, tol=1e-9),
}
ALL = LINEAR | {
    "kernel_cca": partial(ob.tl.kernel_cca, n_comps=2),
    "deep_cca": partial(ob.tl.deep_cca, n_comps=2, hidden=(8,), epochs=16, learning_rate=0.03),
    "probabilistic_cca": partial(ob.tl.probabilistic_cca, n_comps=2, tol=1e-3),
}
