# The covariances that R has no function for, from their equations.
# Rows have the score psi, its derivative slope, and the weight w.
sandwich <- function(x, psi, slope, w, scale, type, kwds) {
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
  scores <- psi * x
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
    HC0 = gram(psi^2),
    HC1 = gram(psi^2) * n / (n - p),
    HC2 = gram(deleted(1)),
    HC3 = gram(deleted(2)),
    HC4 = gram((1 - h) * psi^2 / (1 - pmin(h, 0.9))^pmin(4, n * h / p) + h * pooled),
    H2 = k * variance / mean(slope) * gram(slope),
    H3 = variance / k * crossprod(x)
  )
  # Two-way clusters and uniform windows can give negative variances, which are set to zero.
  spectrum <- eigen(t(root) %*% meat %*% root, symmetric = TRUE)
  half <- bread %*% solve(t(root), spectrum$vectors, tol = 0) %*% diag(sqrt(pmax(spectrum$values, 0)), p)
  list(cov = tcrossprod(half))
}
