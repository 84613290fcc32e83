# Velilla's steps from the start. With no count of steps, the root that reweighting reaches.
gm_fit <- function(x, y, norm, v, start, steps, schweppe, fallback_scale) {
  norm <- norm_functions(norm)
  r <- drop(y - x %*% start)
  s <- mad(r, constant = 1.483)
  by_scale <- if (s >= 1e-6 * fallback_scale) mad_terms(r - median(r), s)
  if (is.null(by_scale)) s <- fallback_scale
  standardised <- function(beta) drop(y - x %*% beta) / s / (if (schweppe) v else 1)
  beta <- start
  whitening <- solve(qr.R(qr(x * sqrt(v), tol = 0)))
  z <- x %*% whitening
  for (step in seq_len(if (is.null(steps)) 5000 else steps)) {
    u <- standardised(beta)
    curvature <- if (schweppe) pmax(norm$slope(u), 0) else v * mean(norm$slope(u))
    if (is.null(steps) || qr(z * sqrt(pmax(curvature, 0)), tol = 1e-10)$rank < ncol(z)) curvature <- norm$weight(u) * (if (schweppe) 1 else v)
    change <- qr.coef(qr(crossprod(z, curvature * z), tol = 1e-13), s * crossprod(z, v * u * norm$weight(u)))
    beta <- beta + drop(whitening %*% ifelse(is.na(change), 0, change))
    if (max(abs(change), na.rm = TRUE) < 1e-13 * s) break
  }
  u <- standardised(beta)
  # The converged Mallows equation is MASS's, but for its scale, which is folded into the weights.
  in_rlm <- if (is.null(steps) && !schweppe) {
    at_our_scale <- function(t, deriv = 0) norm$weight(t * sum(abs(u)) / sum(abs(t)))
    coef(MASS::rlm(x, y, weights = v, wt.method = "case", psi = at_our_scale, init = beta, maxit = 1))
  }
  c(by_scale, list(
    u = drop(y - x %*% beta) / s,
    coefficients = beta, scale = s, objective = sum(v * norm$rho(u) * (if (schweppe) v else 1)),
    weights = norm$weight(u) * (if (schweppe) 1 else v), psi = v * u * norm$weight(u),
    slope = norm$slope(u) * (if (schweppe) 1 else v), rlm = in_rlm
  ))
}

leverage_weights <- function(x, center, scatter) {
  list(v = pmin(1, qchisq(0.95, ncol(x)) / mahalanobis(x, center, scatter, tol = 0)))
}

modified_residuals <- function(x, r, columns, constant) {
  left <- lm.fit(cbind(constant, x[, columns, drop = FALSE]), r)$residuals
  room <- 1 - hat(x, intercept = FALSE)
  list(modified = ifelse(room > 1e-10, left / sqrt(pmax(room, 1e-10)), 0) / mad(r, constant = 1.483))
}
