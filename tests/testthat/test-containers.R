counted <- function() {
  study <- batches()
  counts <- study$dat
  counts[] <- rnbinom(length(counts), mu = exp(5 + study$dat / 3), size = 30)
  storage.mode(counts) <- "integer"
  samples <- data.frame(site = gl(2, 1, 24), group = study$group, row.names = colnames(counts))
  list(counts = counts, logs = study$dat, samples = samples)
}

test_that("runSVA returns the container that it was given, with the fit in it", {
  for (package in c("edgeR", "DESeq2", "SeuratObject")) needs(package)
  study <- counted()
  of_logs <- calculateSVA(study$logs, ~group, data = study$samples, rng = 1)
  of_counts <- calculateSVA(study$counts, ~group, data = study$samples, counts = TRUE, rng = 1)
  expect_gt(min(of_logs$n.sv, of_counts$n.sv), 0)
  elist <- limma::voom(study$counts)
  elist[c("E", "targets", "weights")] <- list(study$logs, study$samples, NULL)
  cases <- list(
    list(Biobase::ExpressionSet(study$logs, Biobase::AnnotatedDataFrame(study$samples)), of_logs, function(x) x$SV1),
    list(elist, of_logs, function(x) x$targets$SV1),
    list(edgeR::DGEList(study$counts, samples = study$samples), of_counts, function(x) x$samples$SV1),
    list(DESeq2::DESeqDataSetFromMatrix(study$counts, study$samples, ~group), of_counts, function(x) x$SV1),
    list(
      SeuratObject::CreateSeuratObject(as(study$counts, "CsparseMatrix"), meta.data = study$samples), of_counts,
      function(x) SeuratObject::Embeddings(x, "SVA")[, 1]
    )
  )
  for (case in cases) {
    stored <- runSVA(case[[1]], ~group, rng = 1)
    expect_identical(class(stored), class(case[[1]]))
    expect_close(case[[3]](stored), case[[2]]$sv[, 1], 1e-6)
    expect_identical(attr(differential(stored, ~group), "report")$n_sv, case[[2]]$n.sv)
  }
})

test_that("a DESeqDataSet's design and size factors are used, and so are a DGEList's", {
  for (package in c("edgeR", "DESeq2")) needs(package)
  study <- counted()
  factors <- exp(rnorm(24) / 3)
  dds <- DESeq2::DESeqDataSetFromMatrix(study$counts, study$samples, ~ site + group)
  DESeq2::sizeFactors(dds) <- factors
  plain <- function(verb, ...) verb(study$counts, ~ site + group, data = study$samples, ...)
  expected <- plain(calculateSVA, null_design = ~site, counts = TRUE, size_factors = factors, rng = 1)
  expect_close(calculateSVA(dds, rng = 1)$sv, expected$sv)
  expect_gt(max(abs(expected$sv[, 1] - plain(calculateSVA, null_design = ~site, counts = TRUE)$sv[, 1])), 0.01)
  tests <- plain(differential, contrast = "group", size_factors = factors)
  expect_equal(differential(dds, contrast = "group")$pvalue, tests$pvalue)
  dge <- edgeR::DGEList(study$counts, samples = study$samples, norm.factors = factors / colSums(study$counts))
  expect_equal(differential(dge, ~ site + group, "group")$pvalue, tests$pvalue)
})

test_that("correcting a DESeqDataSet's batches keeps the rest of its design", {
  needs("DESeq2")
  study <- counted()
  dds <- DESeq2::DESeqDataSetFromMatrix(study$counts, study$samples, ~ site + group)
  corrected <- function(...) SummarizedExperiment::assay(correctBatches(dds, "site", ...), "combat_seq")
  expect_identical(corrected(), corrected(~group))
  expect_false(identical(corrected(), corrected(NULL)))
})

test_that("an older ExpressionSet can still be subset and updated once it holds a fit", {
  needs("bladderbatch")
  utils::data("bladderdata", package = "bladderbatch", envir = environment())
  stored <- runSVA(bladderEset, ~cancer, n.sv = 2)
  part <- stored[, 1:50]
  expect_identical(Biobase::notes(part)$SVA, Biobase::notes(stored)$SVA)
  expect_identical(attr(differential(part, ~cancer), "report")$n_sv, 2L)
})

test_that("lists of views and Seurat's assays give the fit of a plain list", {
  needs("SeuratObject")
  views <- linked()
  expected <- calculateCCA(views, rng = 1)
  for (x in list(S4Vectors::SimpleList(views), MultiAssayExperiment::ExperimentList(views))) {
    stored <- runCCA(x, rng = 1)
    expect_identical(class(stored), class(x))
    expect_equal(S4Vectors::metadata(stored)$CCA$correlations, expected$correlations)
  }
  assays <- lapply(views, function(view) SeuratObject::CreateAssayObject(data = view))
  seurat <- SeuratObject::CreateSeuratObject(assays$a, assay = "a")
  seurat[["b"]] <- assays$b
  expect_close(SeuratObject::Embeddings(runCCA(seurat, rng = 1), "CCA"), expected$embedding)
})

test_that("sparse and HDF5 DelayedArrays are read as they are stored", {
  needs("HDF5Array")
  study <- counted()
  counts <- study$counts * (runif(length(study$counts)) < 0.5)
  sparse <- as(counts, "CsparseMatrix")
  fit <- function(x) calculateSVA(x, ~group, data = study$samples, counts = TRUE, n_sv = 2, rng = 1)$sv
  on_disk <- HDF5Array::writeHDF5Array(counts, with.dimnames = TRUE)
  delayed <- DelayedArray::DelayedArray(sparse)
  expect_close(fit(delayed), fit(counts), 1e-6)
  expect_s4_class(.encode_assay(delayed, "x")$values, "dgCMatrix")
  expect_close(fit(on_disk), fit(counts), 1e-6)
  expect_identical(.encode_assay(on_disk, "x")$file, DelayedArray::path(on_disk))
  expect_close(fit(on_disk[1:300, ] + 1L), fit(counts[1:300, ] + 1L), 1e-6)
})

test_that("an alternative experiment of raw counts is not fitted against logs", {
  study <- counted()
  cells <- SingleCellExperiment::SingleCellExperiment(list(logcounts = study$logs[1:5, ]))
  SingleCellExperiment::altExp(cells, "ADT") <- SummarizedExperiment::SummarizedExperiment(
    list(counts = study$counts[6:10, ])
  )
  expect_error(runCCA(cells), "ADT", class = "omicsbridge_error")
  expect_s3_class(calculateCCA(cells, assay.type = c("logcounts", "counts")), "omicsbridge_cca")
})

test_that("an EList's weights are not dropped without a word", {
  needs("limma")
  set.seed(1)
  design <- cbind(intercept = 1, treated = rep(0:1, 4))
  logs <- limma::voom(matrix(rnbinom(2400, mu = 100, size = 10), 300), design)
  expect_warning(differential(logs, design, c(0, 1)), class = "omicsbridge_weights_not_used")
})
