# Records CCA::cc and CCA::rcc on parts of the bundled data, for machines without that package.
# Run from the repository root.
read_view <- function(name) {
  as.matrix(utils::read.csv(sprintf("omicsbridge/datasets/data/miniacc_%s.csv.gz", name), row.names = 1))
}
rna <- log2(read_view("rna") + 1)
mirna <- log2(read_view("mirna") + 1)
samples <- intersect(rownames(rna), rownames(mirna))
rna <- rna[samples, ]
mirna <- mirna[samples, ]

with_gaps <- function(x, every) replace(x, seq(1, length(x), by = every), NA)
first_three <- function(fit) {
  lapply(c(fit[c("xcoef", "ycoef")], fit$scores), function(part) unname(part[, 1:3])) |> c(list(cor = fit$cor[1:3]))
}

recorded <- list(
  made_with = list(R = format(getRversion()), CCA = format(utils::packageVersion("CCA"))),
  cc = first_three(CCA::cc(rna[, 1:8], mirna[, 1:6])),
  rcc = first_three(CCA::rcc(rna[, 1:100], mirna[, 1:30], 0.5, 0.2)),
  cc_pairwise = first_three(CCA::cc(with_gaps(rna[, 1:8], 29), with_gaps(mirna[, 4:9], 31)))
)
jsonlite::write_json(recorded, "tests/testthat/recorded/CCA.json", digits = I(15), auto_unbox = TRUE)
