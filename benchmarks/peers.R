regressors <- function(x) x[, -1, drop = FALSE]

# Each peer returns its objective, on the scale of ours.
peers <- list(
  lmrob.fit = function(x, y) {
    fit <- robustbase::lmrob.fit(x, y, robustbase::lmrob.control())
    function() robustbase::lmrob.S(x, drop(y - x %*% coef(if (is.null(fit$init.S)) fit else fit$init.S)), fit$control, only.scale = TRUE)
  },
  rlm = function(x, y) {
    MASS::rlm(x, y)
    function() NA
  }
)

# The best time of at least two runs, or of one that takes over ten seconds.
time_peer <- function(name, x, y, seconds) {
  times <- numeric()
  while (sum(times) < seconds || (length(times) < 2 && sum(times) < 10)) {
    began <- Sys.time()
    objective <- peers[[name]](x, y)
    times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  }
  list(seconds = min(times), objective = objective())
}
