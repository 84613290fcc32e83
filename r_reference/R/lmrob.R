normal_mean <- function(f) {
  z <- seq(-9, 9, by = 1e-3)
  sum(f(z) * dnorm(z)) * 1e-3
}

normal_efficiency <- function(family, tuning) {
  psi <- function(z) robustbase::Mpsi(z, tuning, family)
  list(efficiency = normal_mean(function(z) z * psi(z))^2 / normal_mean(function(z) psi(z)^2))
}

as_warning <- function(error) {
  warning(conditionMessage(error))
  NULL
}

# The call that a user would make, with no options.
default_fit <- function(x, y, name, q) {
  if (name == "lmrob.S") {
    return(robustbase::lmrob.S(x, y, robustbase::lmrob.control())[c("coefficients", "scale")])
  }
  if (name %in% c("ltsReg", "lqs")) {
    scale <- NULL
    found <- with_own_constant(x, function(z, constant) {
      formula <- if (!ncol(z)) y ~ 1 else if (constant) y ~ z else y ~ z - 1
      fit <- if (name == "lqs") MASS::lqs(formula, method = "lqs") else robustbase::ltsReg(formula, mcd = FALSE)
      scale <<- fit$scale[1]
      list(coefficients = coef(fit))
    })
    return(c(found, scale = scale))
  }
  fit <- switch(name, lmrob = robustbase::lmrob(y ~ x - 1), rlm = MASS::rlm(x, y), rq = quantreg::rq(y ~ x - 1, tau = q))
  list(
    coefficients = coef(fit), scale = if (name == "rlm") fit$s else fit[["scale"]],
    cov = if (name == "rlm") vcov(fit) else if (is.matrix(fit[["cov"]])) fit$cov[, , drop = FALSE]
  )
}

# S and MM by robustbase, with a large search and tight tolerances.
# Given a start, R skips its search: it finds the start's scale and reweights from it.
# `adapt` has the response, the rows that are not far, and where the residuals may be wider.
lmrob_fit <- function(x, y, family, chi, psi, breakdown, small_sample, subsets, start, adapt = NULL, counts = NULL) {
  near <- if (is.null(adapt)) rep(TRUE, length(y)) else adapt$near > 0
  x <- x[near, , drop = FALSE]
  y <- y[near]
  count <- if (is.null(counts)) rep(1, nrow(x)) else counts[near]
  n <- round(sum(count))
  p <- ncol(x)
  control <- robustbase::lmrob.control(
    psi = family, bb = breakdown,
    nResample = subsets, best.r.s = 10, k.max = 20000, max.it = 20000, maxit.scale = 5000,
    refine.tol = 1e-11, rel.tol = 1e-12, scale.tol = 1e-13, fast.s.large.n = 20000,
    cov = ".vcov.avar1"
  )
  control$tuning.chi <- chi
  control$tuning.psi <- if (is.null(psi)) chi else psi
  resolution <- 1e-9 * max(mad(y), median(abs(y)))
  scale_at <- function(beta) {
    r <- drop(y - x %*% beta)
    if (!is.null(counts)) {
      return(counted_scale(r, count, function(v) robustbase::Mchi(v, chi, family), breakdown * (n - p)))
    }
    apart <- abs(r)[abs(r) > resolution]
    if (length(apart) < breakdown * (n - p)) {
      return(0)
    }
    # With just that many rows off the plane, every small scale is a root. Take the largest.
    if (length(apart) == breakdown * (n - p) && family == "bisquare") {
      return(min(apart) / chi)
    }
    # lmrob.S starts from the median residual, and stays there if that is 0.
    if (2 * length(apart) <= n) {
      excess <- function(s) sum(robustbase::Mchi(apart / exp(s), chi, family)) - breakdown * (n - p)
      return(exp(uniroot(excess, log(range(apart)) + c(-10, 10), tol = 1e-13)$root))
    }
    robustbase::lmrob.S(x, r, control, only.scale = TRUE)
  }
  descend <- function(beta, scale, tuning, widths = 1) {
    if (!is.null(counts)) {
      return(reweighted_fit(x / widths, y / widths, list(family = family, tuning = tuning), scale, beta, counts = count)$coefficients)
    }
    control$tuning.psi <- tuning
    robustbase::lmrob..M..fit(x / widths, y / widths, beta, scale, control, method = "M")$coefficients
  }
  own <- if (is.null(start)) robustbase::lmrob.S(x, y, control)
  s_beta <- if (is.null(start)) own$coefficients else start
  if (!is.null(own) && !is.null(psi) && own$scale > 0 && own$converged) {
    own <- robustbase::lmrob.fit(x, y, modifyList(control, list(cov = "none")), init = own, bare.only = TRUE)
  }
  scale <- scale_at(s_beta)
  # An S-estimate that gives no weight to any row off its plane is an exact fit too.
  flat <- is.null(psi) && !is.null(start) && sum(count * (abs(y - x %*% start) > 1e-9 * scale)) <= breakdown * (n - p)
  if (scale > 0 && !flat) {
    s_beta <- descend(s_beta, scale, chi)
    scale <- scale_at(s_beta)
  }
  s_scale <- scale <- if (flat) 0 else scale
  s_resid <- drop(y - x %*% s_beta)
  loss <- list(
    chi = function(v) robustbase::Mchi(v, chi, family), share = breakdown * (1 - p / n), counts = count,
    slope = function(v) v * robustbase::Mchi(v, chi, family, deriv = 1)
  )
  by_scale <- if (!is.null(adapt)) untied_scale(s_resid, adapt$response[near], scale, resolution, loss)
  if (!is.null(by_scale)) {
    scale <- exp(by_scale$coefs)
  } else if (scale == 0) {
    peer <- if (!is.null(own) && own$scale == 0 && all(near)) c("coefficients", "scale", "objective")
    return(list(coefficients = s_beta, scale = 0, objective = 0, peer = peer))
  } else {
    by_scale <- list(chi = loss$chi(s_resid / scale) - loss$share, chi_slope = loss$slope(s_resid / scale))
  }
  few_rows <- if (is.null(adapt)) 1 else max(2 * p / (n - p), 1)
  scale <- scale * few_rows
  widening <- if (small_sample) max(sqrt(n / (n - p)) / few_rows, 1) else 1
  beta <- if (is.null(psi)) s_beta else descend(s_beta, scale * widening, psi)
  widths <- rep(1, nrow(x))
  if (!is.null(adapt$places)) {
    by_scale <- row_scales(drop(y - x %*% beta) / scale, adapt$places, loss)
    widths <- by_scale$widths
    beta <- descend(beta, scale * widening, psi, widths)
  }

  r <- drop(y - x %*% beta) / widths
  u <- r / (scale * widening)
  tuning <- control$tuning.psi
  fit <- list(
    residuals = r, scale = scale, control = control, x = x, qr = qr(x), init.S = list(residuals = s_resid)
  )
  is_plain <- widening == 1 && scale == s_scale && all(near) && all(widths == 1) && is.null(counts)
  by_row <- c(by_scale[intersect(names(by_scale), c("chi", "chi_slope", "basis", "effect"))], list(
    u = r / scale, shrink = 1 / widths,
    weights = robustbase::Mwgt(u, tuning, family),
    psi = widening * robustbase::Mpsi(u, tuning, family),
    slope = robustbase::Mpsi(u, tuning, family, deriv = 1)
  ))
  # Far rows take no part in anything.
  on_all_rows <- function(values) {
    whole <- matrix(0, length(near), NCOL(values))
    whole[near, ] <- values
    if (is.matrix(values)) whole else drop(whole)
  }
  efficiency <- normal_efficiency(family, tuning)$efficiency
  answer <- c(lapply(by_row, on_all_rows), list(
    coefficients = beta, start = s_beta, scale = scale, objective = s_scale, widening = widening,
    doubt = if (is.null(psi)) 0 else 3, inflation = if (is.null(psi)) 1 + (1 / efficiency - 1)^2 * (p + 3) / n else 1,
    lmrob = if (is_plain) tryCatch(robustbase:::.vcov.avar1(fit, x)[, ], error = as_warning),
    breakdown = normal_mean(loss$chi),
    efficiency = efficiency
  ))
  if (is.null(own) || !is_plain || !own$converged || own$scale == 0) {
    return(answer)
  }
  as_returned(answer, coefficients = own$coefficients, scale = own$scale, objective = own$scale, weights = if (!is.null(psi)) own$rweights)
}
