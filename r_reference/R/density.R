# The errors' density at a regression quantile, from the rules in the manual.
# `rows` has the counts, whether they were sampled, the response, the roots of the variance weights,
# and a column of codes for each factor, with `own` marking those that have dummies of their own.

observations <- function(rows, marks) sum(if (rows$sampled) marks else rows$counts * marks)

grid_step <- function(r, rows, basis) {
  values <- sort(unique(rows$response))
  tied <- which(vapply(values, function(v) observations(rows, r == 0 & rows$response == v) > 1, TRUE))
  if (observations(rows, r == 0) <= basis || !length(tied)) {
    return(0)
  }
  gaps <- diff(c(-Inf, values, Inf))
  median(pmin(gaps[tied], gaps[tied + 1])) / counted_quantile(rows$unit / rows$roots + 0 * r, rows$counts, 0.5)
}

row_densities <- function(r, q, basis, rows) {
  counts <- rows$counts
  n <- round(sum(counts))
  spare <- max(n - basis, 1)
  half <- min(max(quantreg::bandwidth.rq(q, spare, hs = TRUE), 6 / spare) / (q * (1 - q)), 1.5)
  sides <- sapply(c(-1, 1), function(sign) {
    own <- sign * r > 0
    total <- sum(counts[own])
    count <- max(min(spare * abs(plogis(qlogis(q) + sign * half) - q), total - 1), min(total, 1))
    c(count, if (total) counted_quantile(sign * r[own], counts[own], if (total > 1) (count - 1) / (total - 1) else 0) else 0)
  })
  share <- min(sum(sides[1, ]) / spare, 1)
  inside <- as.numeric(r >= -sides[2, 1] * (1 + 1e-9) & r <= sides[2, 2] * (1 + 1e-9))
  inside[r == 0] <- 1 - (1 - share) * min(basis / max(observations(rows, r == 0), 1), 1)
  common <- weighted.mean(inside, counts)
  for (codes in rows$factors) {
    seen <- ave(counts * inside, codes, FUN = sum)
    expected <- ave(counts * common, codes, FUN = sum)
    inside <- ifelse(seen > expected,
      inside * (seen + 20) / (expected + 20) * expected / seen,
      inside + common * ((seen + 0.25) / (expected + 0.25) - seen / expected)
    )
  }
  ends <- pmin(pmax(q + c(-1, 1) * sides[1, ] / spare, q * (1 - q) / n), 1 - q * (1 - q) / n)
  small_sample <- (1 + basis * (1 - share) / (share * n)) / (1 + 1.5 / sum(sides[1, ])) / min(n * min(q, 1 - q) / 5, 1)^0.4
  inside * q * (1 - q) * diff(qlogis(ends)) / diff(ends) * small_sample / (sum(sides[2, ]) + grid_step(r, rows, basis))
}

# What ties add to the covariance.
grid_cov <- function(x, r, q, rows) {
  counts <- rows$counts
  own <- rows$factors[rows$own > 0]
  moves <- do.call(rbind, lapply(if (length(own)) own else list(0 * r), function(codes) {
    margin <- pmin(rowsum(counts * (q - (r < 0)), codes), rowsum(counts * ((r <= 0) - q), codes))
    z <- drop(margin / sqrt(q * (1 - q) * rowsum(counts^(1 + rows$sampled), codes)))
    rowsum(counts * rows$roots * x, codes) * pmin(pmax(4 - z, 0), 1)
  }))
  grid_step(r, rows, ncol(x))^2 / 6 * crossprod(moves %*% solve(crossprod(x, counts * x), tol = 0))
}

with_counts <- function(rows, n) {
  if (is.null(rows)) rows <- list(sampled = FALSE, response = seq_len(n), roots = 1, unit = 1)
  if (is.null(rows$counts)) rows$counts <- rep(1, n)
  rows
}
