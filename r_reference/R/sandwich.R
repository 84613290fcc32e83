# The covariances that R has no function for, from their equations.
# `rows` has each row's score psi, its derivative slope and its weight. Where the scale was
# estimated, it also has the row's u and its term chi in the scale's equation.
sandwich <- function(x, rows, scale, type, kwds) {
  psi <- rows[["psi"]]
  slope <- rows[["slope"]]
  w <- rows[["weights"]]
  if (!is.null(rows[["shrink"]])) x <- x * rows[["shrink"]]
  n <- nrow(x)
  p <- ncol(x)
  gram <- function(v) crossprod(x, v * x)
  # Where the objective is flat, the weights stand in for its curvature.
  root <- solve(chol(gram(w)))
  spectrum <- eigen(t(root) %*% gram(slope) %*% root, symmetric = TRUE)
  curvature <- ifelse(spectrum$values > 1e-7 * spectrum$values[1], spectrum$values, 1)
  axes <- root %*% spectrum$vectors
  bread <- scale * axes %*% (t(axes) / curvature)

  h <- pmin(w * rowSums((x %*% root)^2), 1)
  variance <- sum(psi^2) / (n - p)
  pooled <- w^2 * variance / min(max(mean(slope), 0.2), 1)^(2 * h)
  distance <- rowSums((x %*% root)^2)
  reach <- pmin(4 * distance / (1 + (distance * n / (3 * p))^2), 1)
  doubt <- if (kwds$doubt) kwds$doubt * variance * pmax(1 - 2 * w, 0) * reach * pmax(1 - (rows$u / 14)^2, 0)^2 else 0
  k <- 1 + p / n * mean((slope - mean(slope))^2) / mean(slope)^2
  if (type == "H1") {
    return(list(cov = (scale * k / mean(slope))^2 * variance * solve(crossprod(x))))
  }
  through_scale <- scale_effects(x, rows)
  scores <- psi * x - through_scale
  corrected <- function(factor, lent = 0) crossprod(sqrt(factor) * psi * x - through_scale) + gram(lent * pooled)
  deleted <- function(power) corrected(ifelse(h < 1 - 1e-8, (1 - h)^-power, 0), h >= 1 - 1e-8)
  clustered <- function(g) {
    count <- length(unique(g))
    crossprod(rowsum(scores, g)) * if (kwds$correct) count / (count - 1) * (n - 1) / (n - p) else 1
  }
  lagged <- function(k) {
    products <- crossprod(scores[1:(n - k), , drop = FALSE], scores[(1 + k):n, , drop = FALSE])
    kwds$window[k + 1] * (products + t(products)) / (1 + (k == 0))
  }
  g <- kwds$groups
  meat <- switch(type,
    cluster = if (ncol(g) == 1) clustered(g[, 1]) else clustered(g[, 1]) + clustered(g[, 2]) - clustered(paste(g[, 1], g[, 2])),
    HAC = Reduce(`+`, lapply(seq_along(kwds$window) - 1, lagged)) * if (kwds$correct) n / (n - p) else 1,
    HC0 = corrected(1),
    HC1 = corrected(n / (n - p)),
    HC2 = deleted(1),
    HC3 = deleted(2),
    HC4 = corrected((1 - h) / (1 - pmin(h, 0.9))^pmin(4, n * h / p), h) + gram(doubt),
    H2 = k * variance / mean(slope) * gram(slope),
    H3 = variance / k * crossprod(x)
  )
  # Two-way clusters and uniform windows can give negative variances, which are set to zero.
  spectrum <- eigen(t(root) %*% meat %*% root, symmetric = TRUE)
  half <- bread %*% solve(t(root), spectrum$vectors, tol = 0) %*% diag(sqrt(pmax(spectrum$values, 0)), p)
  changes <- (ifelse(h < 1 - 1e-9, psi / (1 - h), 0) * x) %*% bread
  list(
    cov = tcrossprod(half) * if (type %in% c("HC4", "cluster", "HAC")) kwds$inflation^2 else 1,
    bread = bread, hat = h, dfbeta = changes, cooks = rowSums((changes %*% solve(t(root), tol = 0))^2) / (p * scale^2)
  )
}

# What each row adds to the fit's equations by moving the scale, or the rows' own scales.
scale_effects <- function(x, rows) {
  if (is.null(rows[["chi"]])) {
    return(0 * x)
  }
  pull <- rows$u * rows$slope
  if (is.null(rows$basis)) {
    return(outer(rows[["chi"]], colSums(pull * x)) / max(sum(rows$chi_slope), sqrt(sum(rows[["chi"]]^2))))
  }
  effect <- if (is.null(rows$effect)) rows$basis else rows$effect
  slopes <- crossprod(rows$basis, rows$chi_slope * rows$basis)
  diag(slopes) <- pmax(diag(slopes), sqrt(colSums((rows[["chi"]] * rows$basis)^2)))
  (rows[["chi"]] * rows$basis) %*% MASS::ginv(slopes, 1e-15) %*% crossprod((pull + rows$psi) * effect, x)
}

# The MAD's chi is a step, smoothed to a ramp in log(size) within a factor of 1.25.
mad_terms <- function(r, scale) {
  logs <- log(abs(r) / (qnorm(0.75) * scale)) / log(1.25)
  list(chi = pmin(pmax(logs, -1), 1) / 2, chi_slope = (abs(logs) < 1) / (2 * log(1.25)))
}
