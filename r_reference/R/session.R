needed <- c(robustbase = "0.99", MASS = "7.3", quantreg = "5.0", rrcov = "1.7")

lacking_packages <- function() {
  present <- vapply(names(needed), function(name) {
    nzchar(system.file(package = name)) && packageVersion(name) >= needed[[name]]
  }, logical(1))
  paste(names(needed), needed)[!present]
}

versions <- function() {
  packages <- vapply(names(needed), function(name) packageDescription(name)$Version, "")
  list(text = c(paste("R", getRversion()), paste(names(needed), packages)))
}

# Calls f with a fixed seed, and returns its numbers as doubles beside its warnings.
# The user's seed and options are left as they were.
guarded <- function(f, arguments) {
  seed <- globalenv()$.Random.seed
  kinds <- RNGkind()
  settings <- options(warn = 0, na.action = "na.omit", contrasts = c("contr.treatment", "contr.poly"))
  on.exit({
    options(settings)
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    if (is.null(seed)) rm(".Random.seed", envir = globalenv()) else assign(".Random.seed", seed, globalenv())
  })
  set.seed(1, "Mersenne-Twister", "Inversion", "Rejection")
  warnings <- character()
  attempt <- function() tryCatch(do.call(f, arguments), error = function(e) list(error = conditionMessage(e)))
  answer <- withCallingHandlers(attempt(), warning = function(w) {
    warnings <<- union(warnings, conditionMessage(w))
    invokeRestart("muffleWarning")
  })
  plain <- function(x) {
    if (!is.character(x)) storage.mode(x) <- "double"
    x
  }
  c(lapply(Filter(Negate(is.null), answer), plain), list(warnings = warnings))
}

example_data <- function(package, name) {
  holder <- new.env()
  data(list = name, package = package, envir = holder)
  as.data.frame(holder[[name]])
}

example_design <- function(package, name, formula) {
  frame <- model.frame(as.formula(formula), example_data(package, name))
  x <- model.matrix(attr(frame, "terms"), frame)
  list(y = model.response(frame), x = x, names = colnames(x))
}

example_variables <- function(package, name) {
  x <- data.matrix(example_data(package, name))
  list(x = x, names = colnames(x))
}

# An answer with some figures as an R function returned them.
as_returned <- function(answer, ...) {
  figures <- Filter(length, list(...))
  modifyList(answer, c(figures, list(peer = names(figures))))
}
