# Writes the bundled data sets from Bioconductor's packages. Run from the repository root.
suppressPackageStartupMessages({
  library(Biobase)
  library(MultiAssayExperiment)
})

write_table <- function(table, name) {
  connection <- gzfile(file.path("omicsbridge/datasets/data", paste0(name, ".csv.gz")), "w", compression = 9)
  on.exit(close(connection))
  utils::write.csv(table, connection, na = "")
}

data("miniACC", package = "MultiAssayExperiment")
assay_names <- c(
  rna = "RNASeq2GeneNorm", mirna = "miRNASeqGene", cnv = "gistict", protein = "RPPAArray", mutations = "Mutations"
)
map <- sampleMap(miniACC)
for (name in names(assay_names)) {
  values <- t(assays(miniACC)[[assay_names[[name]]]])
  own <- map[map$assay == assay_names[[name]], ]
  rownames(values) <- own$primary[match(rownames(values), own$colname)]
  write_table(values, paste0("miniacc_", name))
}
clinical <- c("years_to_birth", "vital_status", "pathologic_stage", "gender", "C1A.C1B", "purity")
clinical_table <- as.data.frame(colData(miniACC)[, clinical])
names(clinical_table) <- c("age", "vital_status", "stage", "gender", "subtype", "purity")
write_table(clinical_table, "miniacc_samples")

data("bladderdata", package = "bladderbatch")
write_table(round(t(exprs(bladderEset)[seq(1, nrow(bladderEset), by = 7), ]), 4), "bladder")
samples <- pData(bladderEset)[, c("cancer", "outcome", "batch")]
samples$batch <- paste0("batch", samples$batch)
write_table(samples, "bladder_samples")
