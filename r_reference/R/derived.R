# What follows from a fit: R-squared, intervals and deviances.

taper <- function(u) pmin(pmax((14 - abs(u)) / (14 - 4.685), 0), 1)

# Renaud and Victoria-Feser's. `ones` is what the weights have made of the constant.
weighted_rsquared <- function(x, y, beta, scale, norm, ones, constant, tapered) {
  weight <- norm_functions(norm)$weight
  r <- drop(y - x %*% beta)
  w <- weight(r / scale) * if (tapered) taper(r / scale) else 1
  center <- if (constant) sum(w * ones * y) / sum(w * ones^2) else 0
  total <- sum(w * (y - center * ones)^2)
  # The midpoints keep a norm's jumps off the grid.
  z <- seq(-9 + 5e-5, 9, by = 1e-4)
  mass <- weight(z) * dnorm(z)
  list(rsquared = max(total - sum(w * r^2), 0) / (total + sum(w * r^2) * (sum(mass) / sum(mass * z^2) - 1)))
}

check_loss <- function(r, q) sum(r * (q - (r < 0)))

lowest_quantile <- function(y, weights, q) sort(y)[which(cumsum(weights[order(y)]) >= q * sum(weights))[1]]

# The share of a constant's loss that the fit removes. Boscovich's constant is the mean.
quantile_rsquared <- function(x, y, beta, q, ones, constant, at_mean, scale) {
  center <- if (!constant) 0 else if (at_mean) sum(y) / sum(ones) else lowest_quantile(y / ones, ones + 0 * y, q)
  r <- drop(y - x %*% beta)
  shares <- if (at_mean) 1 else taper(r / scale)
  list(rsquared = 1 - check_loss(shares * r, q) / check_loss(shares * (y - center * ones), q))
}

# Half of the 95% intervals for the mean and for a new row.
interval_margins <- function(x, cov, scales, df) {
  variances <- rowSums((x %*% as.matrix(cov)) * x)
  list(mean = qt(0.975, df) * sqrt(variances), new = qt(0.975, df) * sqrt(variances + scales^2))
}

# The lowest sum of rho at a fixed scale that any start leads to, and sum(psi^2) / sum(psi') there.
least_loss <- function(x, y, norm, scale, q, starts, rows) {
  if (!is.null(q)) {
    fit <- l1_fit(x, y, q, NULL, rows)
    return(list(coefficients = fit$coefficients, total = fit$objective / (2 * scale), ratio = q * (1 - q) * fit$scale / scale / mean(fit$slope)))
  }
  fits <- lapply(starts, function(start) reweighted_fit(x, y, norm, scale, start))
  fit <- fits[[which.min(vapply(fits, `[[`, 0, "objective"))]]
  list(coefficients = fit$coefficients, total = fit$objective, ratio = sum(fit$psi^2) / max(sum(fit$slope), 0.05 * nrow(x)))
}

# The test of the model that has only the columns `kept`, with Rao and Scott's p-value.
deviance_test <- function(x, y, beta, scale, shrink, norm, q, kept, search, start, bread, cov, df, rows) {
  small <- x[, kept, drop = FALSE]
  nearest <- function(x, fitted) lm.fit(x, drop(fitted))$coefficients
  searched <- if (search) {
    tryCatch(suppressWarnings(robustbase::lmrob.fit(small, y, robustbase::lmrob.control(), bare.only = TRUE))$coefficients, error = function(e) NULL)
  } else {
    nearest(small, y)
  }
  starts <- if (is.null(start)) list(searched) else list(start)
  smaller <- least_loss(small * shrink, y * shrink, norm, scale, q, c(Filter(length, starts), list(nearest(small, x %*% beta))), rows)
  own <- least_loss(x * shrink, y * shrink, norm, scale, q, list(beta, nearest(x, small %*% smaller$coefficients)), rows)
  statistic <- max(2 * (smaller$total - own$total) / own$ratio, 0)
  rfpe <- (smaller$total + length(kept) * smaller$ratio) / nrow(x)
  answer <- list(statistic = statistic, rfpe = if (is.finite(rfpe)) rfpe)
  if (is.null(cov)) {
    return(answer)
  }
  effects <- Re(eigen(solve(scale * own$ratio * bread[-kept, -kept, drop = FALSE], cov[-kept, -kept, drop = FALSE], tol = 0))$values)
  c(answer, pvalue = pf(statistic / sum(effects), sum(effects)^2 / sum(effects^2), df, lower.tail = FALSE))
}
