"""Hidden factors, then shared structure, in RNA and miRNA from adrenocortical carcinomas."""

import numpy as np

import omicsbridge as ob

mdata = ob.datasets.miniacc()
shared = mdata["rna"].obs.dropna(subset="subtype").index.intersection(mdata["mirna"].obs_names)
mdata = mdata[shared].copy()

print("== Hidden factors in the RNA, apart from the tumour subtype ==")
print(ob.tl.sva(mdata["rna"], "~ subtype"))

print("\n== What RNA and miRNA share once those factors are regressed out ==")
fit = ob.tl.cca(mdata, ["rna", "mirna"], n_comps=4, covariates=["X_sva"])
print(fit)

first = fit.embedding["CC1"]
print("\nThe first component, by subtype:")
print(first.groupby(mdata.obs["subtype"], observed=True).mean().round(2).to_string())
for view, loadings in fit.loadings.items():
    print(f"Strongest in {view}:", ", ".join(np.abs(loadings["CC1"]).nlargest(5).index))

mdata.write_h5mu("demo.h5mu")
print("\nWrote demo.h5mu; ob.get.result(mudata.read_h5mu('demo.h5mu'), 'cca') brings the fit back.")
