off_basis <- function(r, count) r[rank(abs(r), ties.method = "first") > count]

sparsity <- function(r, q, narrowing = 1) {
  width <- quantreg::bandwidth.rq(q, length(r), hs = TRUE)
  while (width >= min(q, 1 - q)) width <- width / 2
  width <- width * narrowing
  slope <- diff(quantile(r, q + c(-width, width), names = FALSE)) / (2 * width)
  list(width = width, slope = if (slope > 1e-9 * mean(abs(r))) slope else sqrt(2 * pi) * mean(abs(r)))
}

simplex <- function(x, y, q) {
  if (nrow(x) <= 20000) {
    return(quantreg::rq.fit.br(x, y, q))
  }
  fit <- quantreg::rq.fit.fnb(x, y, q, eps = 1e-12)
  basis <- order(abs(fit$residuals))[seq_len(ncol(x))]
  beta <- solve(x[basis, , drop = FALSE], y[basis])
  dual <- as.numeric(y - x %*% beta > 0)
  dual[basis] <- solve(t(x[basis, , drop = FALSE]), (1 - q) * colSums(x) - crossprod(x[-basis, , drop = FALSE], dual[-basis]))
  list(coefficients = beta, dual = dual)
}

# quantreg's fit, or `start` if that is another solution, with the covariances.
l1_fit <- function(x, y, q, start, rows = NULL) {
  is_plain <- is.null(rows$counts)
  rows <- with_counts(rows, nrow(x))
  counts <- rows$counts
  n <- nrow(x)
  p <- ncol(x)
  is_rq <- is.null(start) && n <= 20000
  beta <- if (is_rq) coef(quantreg::rq(y ~ x - 1, tau = q, weights = counts)) else if (is.null(start)) simplex(x * counts, y * counts, q)$coefficients else start
  r <- drop(y - x %*% beta)
  objective <- 2 * sum(counts * r * (q - (r < 0)))
  zero <- abs(r) <= 1e-9 * max(median(abs(r)), 1e-3 * mad(y), 1e-5 * abs(median(y)), 1e-6 * min(mean(abs(r)), max(abs(x %*% beta))))
  r[zero] <- 0
  scale <- counted_quantile(abs(r), counts * (1 - zero * p / observations(rows, zero)), 0.5) / qnorm(0.75)
  if (scale == 0 && 5 * length(unique(rows$response[zero])) <= observations(rows, zero)) scale <- weighted.mean(abs(r), counts)
  answer <- if (scale == 0) list(coefficients = beta, scale = 0) else {
    f <- row_densities(r, q, p, rows)
    psi <- ifelse(zero, 0, q - (r < 0))
    bread <- solve(crossprod(x, counts * f * x), tol = 0)
    squares <- if (rows$sampled) counts^2 * ifelse(zero, q * (1 - q), psi^2) else counts * q * (1 - q)
    grid <- grid_cov(x, r, q, rows)
    c(if (is_plain) textbook_covs(x, y, q, beta, r), list(
      coefficients = beta, scale = scale, weights = pmin(1, scale / abs(r)), psi = psi, slope = scale * f,
      sandwich = bread %*% crossprod(x, squares * x) %*% bread + grid, grid = grid
    ))
  }
  c(answer, list(objective = objective, peer = if (is_rq) "coefficients"))
}

textbook_covs <- function(x, y, q, beta, r) {
  object <- quantreg::rq(y ~ x - 1, tau = q, method = if (nrow(x) <= 20000) "br" else "fn")
  object$coefficients[] <- beta
  object$residuals <- r
  list(
    iid = q * (1 - q) * sparsity(off_basis(r, ncol(x)), q)$slope^2 * solve(crossprod(x), tol = 0),
    ker = tryCatch(summary(object, se = "ker", covariance = TRUE)$cov, error = as_warning)
  )
}

# anova.rq takes the first column for the constant.
equal_slopes <- function(x, y, q) {
  z <- x[, -1, drop = FALSE]
  fits <- lapply(q, function(tau) quantreg::rq(y ~ z, tau = tau))
  test <- do.call(quantreg::anova.rq, c(fits, se = "ker"))$table
  list(statistic = test$Tn, pvalue = test$pvalue)
}

constrained_cov <- function(x, slope_variance, mean_variance) {
  inverse <- solve(crossprod(x), tol = 0)
  v <- inverse %*% colSums(x)
  reach <- sum(colSums(x) * v)
  slope_variance * (inverse - tcrossprod(v) / reach) + nrow(x) * mean_variance * tcrossprod(v) / reach^2
}

# Boscovich's estimate: L1 in the null space of the constraint, by quantreg.
boscovich_fit <- function(x, y, start, rows) {
  n <- nrow(x)
  p <- ncol(x)
  a <- colSums(x)
  beta <- a * sum(y) / sum(a^2)
  # An orthogonal basis would leave rounding error where rows of dummies should be zero.
  j <- which.max(abs(a))
  free <- diag(p)[, -j, drop = FALSE]
  free[j, ] <- -a[-j] / a[j]
  solved <- function(slack) {
    beta <- beta + a * slack / sum(a^2)
    r <- drop(y - x %*% beta)
    if (p == 1) {
      return(list(beta = beta, signs = sign(r)))
    }
    fit <- simplex(x %*% free, r, 0.5)
    list(beta = beta + drop(free %*% fit$coefficients), signs = 2 * fit$dual - 1)
  }
  multiplier_of <- function(signs) -sum(crossprod(x, signs) * a) / sum(a^2)
  fit <- solved(0)
  signs <- fit$signs
  sizes <- abs(drop(y - x %*% fit$beta))
  # With ties a range of multipliers may hold. Take the one nearest zero.
  if (qr(x[sizes < 1e-9 * mean(sizes), , drop = FALSE])$rank == p && any(sizes > 0)) {
    ends <- sapply(c(-1e-7, 1e-7) * sum(sizes), function(slack) solved(slack)$signs)
    m <- apply(ends, 2, multiplier_of)
    share <- if (m[1] == m[2]) 0 else min(max(m[1] / (m[1] - m[2]), 0), 1)
    signs <- drop(ends %*% c(1 - share, share))
  }
  beta <- fit$beta
  multiplier <- multiplier_of(signs)
  # Another solution must meet the constraint, so it is put back on it.
  if (!is.null(start)) beta <- start + a * sum(y - x %*% start) / sum(a^2)
  r <- drop(y - x %*% beta)
  exact_or(y, max(abs(r)), beta, {
    scale <- mad(off_basis(r, p - 1), center = 0, constant = 1 / qnorm(0.75))
    if (scale < 1e-9 * mean(abs(r))) scale <- mean(abs(r))
    below <- min(max((1 - mean(signs)) / 2, 1 / n), 1 - 1 / n)
    w <- 2 / sparsity(off_basis(r, p - 1), below)$slope
    peak <- 2 / sparsity(off_basis(r, p - 1), 0.5, 0.5)$slope
    r[abs(r) < 1e-9 * scale] <- 0
    f <- row_densities(r, below, p - 1, with_counts(rows, n))
    bread <- solve(rbind(cbind(crossprod(x, 2 * f * x), a), c(a, 0)), tol = 0)[1:p, , drop = FALSE]
    scores <- cbind((ifelse(r == 0, ifelse(signs < 0, -1, 1), signs) + multiplier) * x, r * sqrt(n / (n - p)))
    variance <- sum(r^2) / (n - p)
    reach <- sum(a * solve(crossprod(x), a, tol = 0))
    list(
      coefficients = beta, scale = scale, objective = sum(abs(r)), weights = pmin(1, scale / abs(r)),
      sandwich = tcrossprod(bread %*% t(scores)), multiplier = multiplier, iid = constrained_cov(x, (1 - multiplier^2) / w^2, variance),
      symmetry = multiplier * sqrt(reach / (1 - 2 * peak * mean(abs(r)) + peak^2 * mean(r^2)))
    )
  })
}

# The general form, by optim over the directions that the constraint leaves free.
constrained_fit <- function(x, y, norm, constraint, scale, start) {
  absolute <- list(rho = function(u) abs(u) * scale)
  norm <- if (is.null(norm)) absolute else norm_functions(norm)
  phi <- if (is.null(constraint)) identity else local({
    weight <- norm_functions(constraint)$weight
    function(u) u * weight(u)
  })
  lift <- lm.fit(x, rep(1, nrow(x)))$coefficients
  free <- qr.Q(qr(lift), complete = TRUE)[, -1, drop = FALSE] * scale
  restored <- function(t) {
    beta <- start + drop(free %*% t)
    r <- drop(y - x %*% beta)
    beta + lift * uniroot(function(a) sum(phi((r - a * drop(x %*% lift)) / scale)), c(-0.1, 0.1) * scale, extendInt = "downX", tol = 1e-14 * scale)$root
  }
  objective <- function(t) sum(norm$rho(drop(y - x %*% restored(t)) / scale))
  t <- numeric(ncol(free))
  if (length(t)) {
    sizes <- 1e-3 / sqrt(colMeans((x %*% free / scale)^2))
    lower <- optim(t, objective, control = list(parscale = sizes, reltol = 1e-14, warn.1d.NelderMead = FALSE))
    if (lower$value < objective(t) * (1 - 1e-7)) t <- lower$par
  }
  list(coefficients = restored(t), objective = objective(t))
}
