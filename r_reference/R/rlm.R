# A norm's weight and slope: MASS's where it has the norm, or else the caller's.
norm_functions <- function(norm) {
  if (is.null(norm$family)) {
    return(norm)
  }
  k <- norm$tuning
  psi <- switch(norm$family,
    huber = function(u, ...) MASS::psi.huber(u, k, ...),
    bisquare = function(u, ...) MASS::psi.bisquare(u, k, ...),
    hampel = function(u, ...) MASS::psi.hampel(u, k[1], k[2], k[3], ...),
    function(u, deriv = 0) {
      if (deriv) robustbase::Mpsi(u, k, norm$family, deriv = 1) else robustbase::Mwgt(u, k, norm$family)
    }
  )
  list(
    weight = function(u) ifelse(u == 0, 1, psi(u)),
    slope = function(u) as.numeric(psi(u, deriv = 1)),
    rho = function(u) robustbase::Mpsi(abs(u), k, norm$family, deriv = -1)
  )
}

m_record <- function(x, y, beta, scale, norm, counts = 1) {
  u <- drop(y - x %*% beta) / scale
  list(
    coefficients = beta, scale = scale, objective = sum(counts * norm$rho(u)), u = u,
    weights = norm$weight(u), psi = u * norm$weight(u), slope = norm$slope(u)
  )
}

# The M-estimate with the MAD, or with proposal 2 at the constant k2, by MASS.
rlm_fit <- function(x, y, norm, k2, start) {
  norm <- norm_functions(norm)
  # MASS rounds the MAD's constant to four digits.
  ratio <- if (is.null(k2)) qnorm(0.75) / 0.6745 else 1
  fit <- MASS::rlm(x, y,
    psi = function(u, deriv = 0) norm$weight(u * ratio), init = if (is.null(start)) "ls" else start,
    scale.est = if (is.null(k2)) "MAD" else "proposal 2", k2 = if (is.null(k2)) 1.345 else k2,
    acc = 1e-13, maxit = 5000
  )
  if (fit$s < 1e-9 * max(mad(y), median(abs(y)))) {
    return(list(coefficients = coef(fit), scale = 0, objective = 0))
  }
  # With ties the scale can fall towards 0 more slowly than rlm has steps for.
  near <- abs(y - x %*% coef(fit)) < 20 * fit$s
  plane <- lm.fit(x[near, , drop = FALSE], y[near])
  if (!fit$converged && max(abs(plane$residuals)) < 1e-9 * fit$s + 1e-13 * max(abs(y[near])) && plane$rank == ncol(x)) {
    return(list(coefficients = plane$coefficients, scale = 0, objective = 0))
  }
  if (is.null(k2)) {
    answer <- c(m_record(x, y, coef(fit), fit$s / ratio, norm), mad_terms(resid(fit), fit$s / ratio))
    return(as_returned(answer, coefficients = coef(fit)))
  }
  # rlm watches only the residuals, and may stop while this scale is still moving.
  fit <- reweighted_fit(x, y, norm, huber_scale(x, k2), coef(fit))
  c(fit, list(chi = pmin(fit$u^2, k2^2) - huber_total(x, k2) / nrow(x), chi_slope = 2 * fit$u^2 * (abs(fit$u) < k2)))
}

huber_total <- function(x, k) (nrow(x) - ncol(x)) * (pchisq(k^2, 3) + k^2 * 2 * pnorm(-k))

huber_scale <- function(x, k) {
  function(r) exp(uniroot(function(t) sum(pmin(r^2 / exp(2 * t), k^2)) - huber_total(x, k), log(mad(r, 0)) + c(-9, 9), tol = 1e-14)$root)
}

# The M-estimate with the bisquare M-scale, whose chi has the mean `share`.
bisquare_fit <- function(x, y, norm, tuning, share, start) {
  chi <- function(v, ...) robustbase::Mchi(v, tuning, "bisquare", ...)
  m_scale <- function(r) exp(uniroot(function(t) mean(chi(r / exp(t))) - share, log(mad(r, 0)) + c(-9, 9), tol = 1e-14)$root)
  fit <- reweighted_fit(x, y, norm, m_scale, start)
  c(fit, list(chi = chi(fit$u) - share, chi_slope = fit$u * chi(fit$u, deriv = 1)))
}

# MASS has no fixed scale and no other estimator of it. `scale` is a number, a name or a function.
reweighted_fit <- function(x, y, norm, scale, start, once = FALSE, counts = rep(1, nrow(x))) {
  norm <- norm_functions(norm)
  beta <- if (is.null(start)) lm.wfit(x, y, counts)$coefficients else start
  if (is.character(scale)) scale <- if (scale == "mad") function(r) mad(r, 0, 1 / qnorm(0.75)) else huber_scale(x, 1.345)
  if (once && is.function(scale)) scale <- scale(drop(y - x %*% beta))
  for (step in 1:5000) {
    r <- drop(y - x %*% beta)
    s <- if (is.function(scale)) scale(r) else scale
    change <- lm.wfit(x, r, counts * norm$weight(r / s))$coefficients
    change[is.na(change)] <- 0
    beta <- beta + change
    if (max(abs(x %*% change)) < 1e-12 * s) break
  }
  m_record(x, y, beta, s, norm, counts)
}
