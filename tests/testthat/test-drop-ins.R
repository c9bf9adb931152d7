test_that("the drop-ins have the originals' arguments", {
  needs("sva")
  for (name in c("sva", "svaseq", "num.sv", "fsva", "f.pvalue")) {
    expect_identical(formals(getExportedValue("omicsbridge", name)), formals(getExportedValue("sva", name)))
  }
})

test_that("sva and svaseq give the originals' numbers and shapes", {
  needs("sva")
  study <- batches()
  variants <- list(
    list(), list(n.sv = 1), list(method = "two-step"), list(controls = rep(c(1, 0, 0), 200)), list(vfilter = 200),
    list(B = 2), list(mod0 = study$mod[, 1, drop = FALSE], n.sv = NULL)
  )
  for (name in c("sva", "svaseq")) {
    dat <- if (name == "sva") study$dat else round(exp(study$dat / 2 + 4))
    for (variant in variants) {
      arguments <- c(list(dat, study$mod), utils::modifyList(list(n.sv = 2), variant))
      ours <- do.call(name, arguments)
      theirs <- silently(do.call(getExportedValue("sva", name), arguments))
      expect_named(ours, c(names(theirs), "confounding"))
      expect_equal(ours$n.sv, theirs$n.sv)
      expect_close_up_to_sign(ours$sv, theirs$sv, 1e-5)
      expect_close(ours$pprob.gam, theirs$pprob.gam, 1e-4)
      expect_close(ours$pprob.b, theirs$pprob.b, 1e-4)
    }
  }
})

test_that("all of bladderbatch agrees", {
  needs("sva")
  needs("bladderbatch")
  data("bladderdata", package = "bladderbatch", envir = environment())
  dat <- Biobase::exprs(bladderEset)
  mod <- model.matrix(~cancer, Biobase::pData(bladderEset))
  set.seed(1)
  ours <- sva(dat, mod)
  expect_equal(ours$n.sv, 9)
  expect_close_up_to_sign(ours$sv, silently(sva::sva(dat, mod, n.sv = 9))$sv, 1e-5)
})

test_that("num.sv, f.pvalue and fsva agree", {
  needs("sva")
  study <- batches(40)
  for (method in c("be", "leek")) {
    expect_equal(num.sv(study$dat, study$mod, method), sva::num.sv(study$dat, study$mod, method))
  }
  null <- study$mod[, 1, drop = FALSE]
  expect_equal(f.pvalue(study$dat, study$mod, null), sva::f.pvalue(study$dat, study$mod, null))
  new <- seq(1, 40, by = 8)
  fit <- silently(sva::sva(study$dat[, -new], study$mod[-new, ], n.sv = 2))
  for (method in c("fast", "exact")) {
    arguments <- list(study$dat[, -new], study$mod[-new, ], fit, study$dat[, new], method)
    theirs <- do.call(sva::fsva, arguments)
    expect_equal(do.call(fsva, arguments), theirs, ignore_attr = c("scaled:center", "scaled:scale"))
  }
})

test_that("what the originals fail on works", {
  study <- batches()
  fit <- sva(study$dat, study$mod, n.sv = 2)
  expect_close(unname(fsva(study$dat, study$mod, fit, study$dat[, 3])$newsv), fit$sv[3, , drop = FALSE])
  expect_null(fsva(study$dat, study$mod, fit)$new)
  expect_error(fsva(study$dat[, 1:12], study$mod[1:12, ], fit), "not estimated on")
  with_zeros <- sva(rbind(study$dat, zero = 0), study$mod, n.sv = 2)
  expect_close(with_zeros$sv, fit$sv)
  expect_identical(dim(sva(study$dat, study$mod, n.sv = 0)$sv), c(24L, 0L))
  expect_equal(fit$confounding[["group2"]], summary(lm(study$mod[, 2] ~ fit$sv))$r.squared)
})

test_that("cc and rcc give what the CCA package gave", {
  needs("jsonlite")
  recorded <- jsonlite::fromJSON(test_path("recorded", "CCA.json"))
  data("miniACC", package = "MultiAssayExperiment", envir = environment())
  views <- lapply(.as_study(miniACC, c("RNASeq2GeneNorm", "miRNASeqGene"), NULL)$views, function(x) t(log2(x + 1)))
  samples <- intersect(rownames(views[[1]]), rownames(views[[2]]))
  x <- views[[1]][samples, ]
  y <- views[[2]][samples, ]
  with_gaps <- function(values, every) replace(values, seq(1, length(values), by = every), NA)
  fits <- list(
    cc = cc(x[, 1:8], as.data.frame(y[, 1:6])), rcc = rcc(x[, 1:100], y[, 1:30], 0.5, 0.2),
    cc_pairwise = cc(with_gaps(x[, 1:8], 29), with_gaps(y[, 4:9], 31))
  )
  for (name in names(fits)) {
    expect_close(fits[[name]]$cor[1:3], recorded[[name]]$cor)
    parts <- c(fits[[name]][c("xcoef", "ycoef")], fits[[name]]$scores)
    expect_named(parts, setdiff(names(recorded[[name]]), "cor"))
    for (part in names(parts)) expect_close_up_to_sign(parts[[part]][, 1:3], recorded[[name]][[part]])
  }
  expect_identical(fits$cc$names, list(Xnames = colnames(x)[1:8], Ynames = colnames(y)[1:6], ind.names = samples))
  expect_length(rcc(x[, 1:100], y[, 1:90], 1, 1)$cor, 90)
  expect_error(cc(x, y), "whatever the data.*rcc")
})
