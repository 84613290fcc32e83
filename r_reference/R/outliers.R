# The test for outliers, from the manual: the responses y on the regressors x, against a clean set.

# Each row's e' E^-1 e and its leverage, under least squares on the kept rows.
clean_fit <- function(x, y, kept, least = 0, noise = 0) {
  fit <- qr(rows_of(x, kept), tol = 1e-9)
  beta <- qr.coef(fit, rows_of(y, kept))
  e <- y - x %*% ifelse(is.na(beta), 0, beta)
  products <- crossprod(rows_of(e, kept)) + sum(kept) * diag(noise, ncol(y))
  if (ncol(y) == 1) products <- max(products, least * (sum(kept) - ncol(x)))
  free <- seq_len(fit$rank)
  z <- x[, fit$pivot[free], drop = FALSE] %*% solve(qr.R(fit)[free, free, drop = FALSE], tol = 0)
  list(squares = mahalanobis(e, 0 * e[1, ], as.matrix(products), tol = 0), hat = rowSums(z^2), df = sum(kept) - ncol(x) - ncol(y) + 1)
}

beta_tail <- function(odds, df, q) ifelse(df + 0 * odds > 0, pbeta(1 / (1 + odds), pmax(df, 1e-9) / 2, q / 2), 1)

# By deletion for the kept rows, and by prediction for the rest.
exact_tails <- function(fit, kept, q, level) {
  room <- ifelse(kept, 1 - fit$hat, 1 + fit$hat)
  share <- ifelse(room > 1e-9, fit$squares / room, 0)
  beta_tail(share / (truncation(1 - level, q) * pmax(1 - share * kept, 1e-18)), fit$df - kept, q)
}

# Among few rows, how many of the nearest outsiders do not stand out as a set.
readmitted <- function(x, y, kept, order) {
  q <- ncol(y)
  spread <- function(rows) log_det(crossprod(lm.fit(rows_of(x, rows), rows_of(y, rows))$residuals))
  # Some plane passes through so few rows, and that makes no outliers of the others.
  if (q == 1 && spread(which(kept)) < log(1e-14 * sum(y[kept]^2))) {
    return(order)
  }
  passes <- vapply(seq_along(order), function(k) {
    wilks <- exp(spread(which(kept)) - spread(c(which(kept), order[1:k])))
    power <- sqrt(max((q * k)^2 - 4, 1) / max(q^2 + k^2 - 5, 1))
    df <- max(power * (sum(kept) - ncol(x) + (k - q - 1) / 2) - q * k / 2 + 1, 1e-9)
    pbeta(min(wilks, 1)^(1 / power), df / 2, q * k / 2) * choose(sum(kept) + k, k) > if (min(k, q) == 1) 0.05 else 0.02
  }, TRUE)
  order[seq_len(max(0, which(passes)))]
}

# `squares` are the rows' squared distances under the estimate.
outlier_pvalues <- function(x, y, squares, steadiness, least = 0, noise = 0) {
  y <- as.matrix(y)
  n <- nrow(y)
  q <- ncol(y)
  width <- ncol(x) + q
  own_df <- min(steadiness * (n - 4 * (width - 1)), 1.8 * q * sqrt(n))
  own <- beta_tail(squares / max(own_df + q - 1, 1e-9), own_df, q)
  tails <- function(kept) pmin(exact_tails(clean_fit(x, y, kept, least, noise), kept, q, 0.0027), own)
  kept <- squares <= qchisq(1 - 0.0027, q)
  for (turn in 1:10) {
    passed <- tails(kept) >= 0.0027
    if (sum(passed != kept) <= n / 5000 || sum(passed) <= max(width, n / 2)) break
    kept <- passed
  }
  if (n < 4 * width && !all(kept)) {
    sizes <- clean_fit(x, y, kept, least, noise)$squares
    joined <- readmitted(x, y, kept, which(!kept)[order(clean_fit(x, y, kept)$squares[!kept])])
    kept <- kept | sizes <= max(sizes[joined], -1) * (1 + 1e-9)
  }
  list(pvalues = -expm1(n * log1p(-tails(kept))))
}

regression_outliers <- function(x, y, beta, scale, shrink, steadiness, floored) {
  r <- ifelse(shrink > 0, drop(y - x %*% beta) * shrink, 1e30 * scale)
  outlier_pvalues(x * shrink, r, (r / scale)^2, steadiness, floored * scale^2)
}

covariance_outliers <- function(x, center, scatter) {
  noise <- apply(x, 2, tie_noise)
  squares <- mahalanobis(x, center, scatter + diag(noise, ncol(x)), tol = 0)
  outlier_pvalues(matrix(1, nrow(x)), x, squares, 0.15, noise = noise)
}
