"""Draw docs/miniacc.png from the README's example. Run from the repository root."""

from matplotlib import pyplot

import omicsbridge as ob

mdata = ob.datasets.miniacc()
ob.tl.sparse_cca(mdata, ["rna", "mirna"], n_comps=3)
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
ob.pl.variates(mdata, color="subtype", ax=left)
ob.pl.loadings(mdata, view="mirna", n=12, ax=right)
for ax in (left, right):
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig("docs/miniacc.png", dpi=100)
