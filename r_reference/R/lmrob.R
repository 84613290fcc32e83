normal_mean <- function(f) {
  z <- seq(-9, 9, by = 1e-3)
  sum(f(z) * dnorm(z)) * 1e-3
}

as_warning <- function(error) {
  warning(conditionMessage(error))
  NULL
}

# lmrob at our tolerances, for what R derives from its fits.
derived <- function(x, y, kept, new) {
  fit <- function(x) robustbase::lmrob(y ~ ., data.frame(y, x), refine.tol = 1e-12, rel.tol = 1e-12, k.max = 5000, max.it = 5000)
  full <- fit(x)
  small <- fit(x[, kept, drop = FALSE])
  new <- data.frame(new)
  interval <- function(kind) predict(full, new, interval = kind)
  list(
    rsquared = unlist(summary(full)[c("r.squared", "adj.r.squared")]),
    confidence = interval("confidence"), prediction = interval("prediction"),
    deviance = anova(full, small, test = "Deviance")$Test.Stat[2],
    wald = anova(full, small, test = "Wald")$Test.Stat[2]
  )
}

# S and MM by robustbase, with a large search and tight tolerances.
# Given a start, R skips its search: it finds the start's scale and reweights from it.
lmrob_fit <- function(x, y, family, chi, psi, breakdown, widening, subsets, start) {
  control <- robustbase::lmrob.control(
    psi = family, bb = breakdown,
    nResample = subsets, best.r.s = 10, k.max = 20000, max.it = 20000, maxit.scale = 5000,
    refine.tol = 1e-11, rel.tol = 1e-12, scale.tol = 1e-13, fast.s.large.n = 20000,
    cov = ".vcov.avar1"
  )
  control$tuning.chi <- chi
  control$tuning.psi <- if (is.null(psi)) chi else psi
  scale_at <- function(beta) {
    r <- drop(y - x %*% beta)
    apart <- abs(r)[abs(r) > 1e-9 * max(mad(y), median(abs(y)))]
    if (length(apart) < breakdown * (nrow(x) - ncol(x))) {
      return(0)
    }
    # With just that many rows off the plane, every small scale is a root. Take the largest.
    if (length(apart) == breakdown * (nrow(x) - ncol(x)) && family == "bisquare") {
      return(min(apart) / chi)
    }
    # lmrob.S starts from the median residual, and stays there if that is 0.
    if (2 * length(apart) <= nrow(x)) {
      excess <- function(s) sum(robustbase::Mchi(apart / exp(s), chi, family)) - breakdown * (nrow(x) - ncol(x))
      return(exp(uniroot(excess, log(range(apart)) + c(-10, 10), tol = 1e-13)$root))
    }
    robustbase::lmrob.S(x, r, control, only.scale = TRUE)
  }
  descend <- function(beta, scale, tuning) {
    control$tuning.psi <- tuning
    robustbase::lmrob..M..fit(x, y, beta, scale, control, method = "M")$coefficients
  }
  s_beta <- if (is.null(start)) robustbase::lmrob.S(x, y, control)$coefficients else start
  scale <- scale_at(s_beta)
  # An S-estimate that gives no weight to any row off its plane is an exact fit too.
  flat <- is.null(psi) && !is.null(start) && sum(abs(y - x %*% start) > 1e-9 * scale) <= breakdown * (nrow(x) - ncol(x))
  if (scale == 0 || flat) {
    return(list(coefficients = s_beta, scale = 0, objective = 0))
  }
  s_beta <- descend(s_beta, scale, chi)
  scale <- scale_at(s_beta)
  beta <- if (is.null(psi)) s_beta else descend(s_beta, scale * widening, psi)

  r <- drop(y - x %*% beta)
  u <- r / (scale * widening)
  tuning <- control$tuning.psi
  fit <- list(
    residuals = r / widening, scale = scale, control = control, x = x, qr = qr(x),
    init.S = list(residuals = drop(y - x %*% s_beta))
  )
  list(
    coefficients = beta, scale = scale, objective = scale,
    weights = robustbase::Mwgt(u, tuning, family),
    psi = widening * robustbase::Mpsi(u, tuning, family),
    slope = robustbase::Mpsi(u, tuning, family, deriv = 1),
    lmrob = if (widening == 1) tryCatch(robustbase:::.vcov.avar1(fit, x)[, ], error = as_warning),
    breakdown = normal_mean(function(z) robustbase::Mchi(z, chi, family)),
    efficiency = normal_mean(function(z) z * robustbase::Mpsi(z, tuning, family))^2 /
      normal_mean(function(z) robustbase::Mpsi(z, tuning, family)^2)
  )
}
