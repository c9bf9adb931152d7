"""SVA, then CCA, on the bundled data."""

import warnings

import omicsbridge as ob

warnings.filterwarnings("ignore", module="mudata")  # notices of its own coming changes
warnings.showwarning = lambda message, *_: print("Note:", message)

print("== Hidden factors in 57 bladder samples, whose batches the model is not told of ==")
bladder = ob.datasets.bladder()
print(ob.tl.sva(bladder, "~ cancer"))
explained = ob.get.sv_associations(bladder).query("column == 'batch'").head(2)
print("The known batches explain", " and ".join(f"{row.r_squared:.0%} of {row.sv}" for row in explained.itertuples()))
table = ob.tl.f_test(bladder, "~ cancer")
n_found, n_strict = (table[["qvalue", "qvalue_strict"]] < 0.05).sum()
print(f"{n_found:,} of {len(table):,} probes differ with cancer at an FDR of 5%; {n_strict} do by qvalue_strict")

print("\n== Adrenocortical carcinomas: one hidden factor of the RNA, apart from sex ==")
mdata = ob.datasets.miniacc()
shared = mdata["rna"].obs_names.intersection(mdata["mirna"].obs_names)
mdata = mdata[shared].copy()
print(ob.tl.sva(mdata["rna"], "~ gender", n_sv=1))

print("\n== What RNA and miRNA share beyond that factor and sex ==")
fit = ob.tl.cca(mdata, ["rna", "mirna"], n_comps=3, shrinkage=1, covariates=["X_sva", "gender"])
print(fit)
print("\nThe features that carry the first component:")
print(ob.get.top_features(fit, component=1, n=4)[["view", "feature", "loading"]].round(2).to_string(index=False))

mdata.write_h5mu("demo.h5mu")
print("\nWrote demo.h5mu; ob.get.result(mudata.read_h5mu('demo.h5mu'), 'cca') brings the fit back.")
