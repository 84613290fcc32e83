# Wide data: rrcov's CovMrcd and PcaHubert, and the equations of both.

mrcd_search <- function(x, h, rho) {
  fit <- rrcov::CovMrcd(x, h = h, rho = rho)
  list(objective = fit@crit, center = fit@center, scatter = fit@cov, distances = sqrt(fit@mah))
}

mrcd_default <- function(x) {
  fit <- rrcov::CovMrcd(x)
  list(figures = c(fit@rho, fit@quan, fit@crit))
}

# Qn, or where that is 0 the lower median of the deviations that are not.
column_scales <- function(x) {
  lower <- function(v) sort(v)[(length(v) + 1) %/% 2]
  apply(x, 2, function(v) if ((q <- robustbase::Qn(v)) > 0) q else c(lower(Filter(identity, abs(v - lower(v)))), 1)[1])
}

# The estimate of a subset, and the rows that one concentration step would change.
mrcd_from <- function(x, support, rho) {
  rows <- x[support > 0, , drop = FALSE]
  share <- mean(support)
  factor <- if (share < 1) share / pchisq(qchisq(share, ncol(x)), ncol(x) + 2) else 1
  scales <- column_scales(x)
  scatter <- rho * diag(scales^2, ncol(x)) + (1 - rho) * factor * cov(rows)
  squares <- mahalanobis(x, colMeans(rows), scatter)
  list(
    objective = determinant(scatter)$modulus[1], center = colMeans(rows), scatter = scatter, distances = sqrt(squares),
    moved = sum(squares[support == 0] < max(squares[support > 0]) * (1 - 1e-9)),
    condition = kappa(scatter / outer(scales, scales), exact = TRUE)
  )
}

# Ordinary components of the kept rows, and the distances of some rows from those of the others.
pca_from <- function(x, support, k, scale, tested) {
  scales <- if (scale) column_scales(x) else rep(1, ncol(x))
  x <- sweep(x, 2, scales, "/")
  fit_to <- function(kept) prcomp(x[kept, , drop = FALSE], rank. = k)
  distances <- function(fit, rows, factor = 1) {
    centered <- sweep(x[rows, , drop = FALSE], 2, fit$center)
    scores <- centered %*% fit$rotation
    cbind(sqrt(scores^2 %*% (1 / (factor * fit$sdev[1:k]^2))), sqrt(rowSums((centered - scores %*% t(fit$rotation))^2)))
  }
  fit <- fit_to(support > 0)
  factor <- 0.9973 / pchisq(qchisq(0.9973, k), k + 2)
  list(
    scales = scales, center = fit$center * scales, loadings = fit$rotation, eigenvalues = factor * fit$sdev[1:k]^2,
    distances = distances(fit, seq_len(nrow(x)), factor),
    tested = do.call(rbind, lapply(tested, function(i) distances(fit_to(support > 0 & seq_len(nrow(x)) != i), i)))
  )
}

pca_hubert <- function(x, k) {
  fit <- rrcov::PcaHubert(x, k = k, kmax = max(k, 10))
  list(loadings = unclass(fit@loadings), eigenvalues = fit@eigenvalues, flagged = !fit@flag)
}
