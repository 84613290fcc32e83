# The covariances that R has no function for, from their equations.
# Rows have the score psi, its derivative slope, and the weight w.
sandwich <- function(x, psi, slope, w, scale, type) {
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
  deleted <- function(power) ifelse(h < 1 - 1e-8, psi^2 / (1 - h)^power, pooled)
  k <- 1 + p / n * mean((slope - mean(slope))^2) / mean(slope)^2
  if (type == "H1") {
    return(list(cov = (scale * k / mean(slope))^2 * variance * solve(crossprod(x))))
  }
  meat <- switch(type,
    HC0 = gram(psi^2),
    HC1 = gram(psi^2) * n / (n - p),
    HC2 = gram(deleted(1)),
    HC3 = gram(deleted(2)),
    HC4 = gram((1 - h) * psi^2 / (1 - pmin(h, 0.9))^pmin(4, n * h / p) + h * pooled),
    H2 = k * variance / mean(slope) * gram(slope),
    H3 = variance / k * crossprod(x)
  )
  list(cov = bread %*% meat %*% bread)
}
