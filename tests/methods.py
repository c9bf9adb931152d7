"""Every method, at settings quick enough to run against every kind of input."""

from functools import partial

import omicsbridge as ob

LINEAR = {"cca": partial(ob.tl.cca, n_comps=2)}
ALL = LINEAR
