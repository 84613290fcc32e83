# The scales of an adapted MM-estimate, from the rules in the manual.
# `loss` has chi, which rises to 1, its derivative times v, and the mean that chi must have.
# It also has the rows' counts.

# The coefficients of log(scale) on the columns of z. All but the first few have a ridge.
scale_regression <- function(r, z, loss, constants = 1, start = numeric(ncol(z))) {
  ridge <- diag(0.03 * (seq_len(ncol(z)) > constants), ncol(z))
  coefs <- start
  for (step in 1:2000) {
    v <- r / exp(drop(z %*% coefs))
    excess <- crossprod(z, loss$counts * (loss$chi(v) - loss$share)) - ridge %*% coefs
    misfit <- max(abs(solve(crossprod(z, loss$counts * z) + ridge, excess)))
    if (misfit < 1e-13) break
    coefs <- coefs + drop(solve(crossprod(z, loss$counts * (loss$slope(v) + misfit) * z) + (1 + misfit) * ridge, excess))
  }
  v <- r / exp(drop(z %*% coefs))
  list(coefs = coefs, chi = loss$chi(v) - loss$share, chi_slope = loss$slope(v), basis = z)
}

# The M-scale of the rows that are not both tied and near the S-fit, if ties have shrunk its scale.
untied_scale <- function(r, response, scale, resolution, loss) {
  tied <- ave(loss$counts, match(response, response), FUN = sum) > max(sum(loss$counts) / 10, 1)
  others <- !(tied & abs(r) <= max(scale, resolution))
  sizes <- abs(r[others])
  if (sum(loss$counts[!others]) <= 0.15 * sum(loss$counts) || sum(sizes > resolution) <= loss$share * length(sizes)) {
    return(NULL)
  }
  found <- scale_regression(r, cbind(as.numeric(others)), loss, start = log(median(sizes[sizes > 0])))
  if (exp(found$coefs) > 3 * scale) found
}

# From 0 to 1: how much wider on both sides the `own` rows are, about `center`, than the `rest`.
strength <- function(u, counts, own, rest, z, center = 0) {
  sided <- function(u) cbind(u > 0, u <= 0) * pmin(u^2, 6.25)
  means <- function(values, rows) colSums(counts * rows * values) / sum(counts * rows)
  sizes <- c(sum(counts[own]), sum(counts[rest]))
  if (min(sizes) < 10) {
    return(0)
  }
  size <- min(means(sided(u - center), own))
  side <- if (diff(means(sided(u), rest)) > 0) 1 else 2
  variance <- (means(sided(u)^2, own | rest) - means(sided(u), own | rest)^2)[side]
  excess <- (size - means(sided(u), rest)[side]) / sqrt(variance * sum(1 / sizes))
  max(min((2 * size - 1.35) / (2.3 - 1.35), excess - z, 1), 0)
}

# Each row's scale over the fit's. `places` has the levels, regressors and weights to look at.
row_scales <- function(u, places, loss) {
  inside <- abs(u) < 14
  z <- -qnorm(sqrt(0.02 / places$count))
  of_level <- function(rows) strength(u, loss$counts, rows, !rows, z, counted_quantile(u[rows], loss$counts[rows], 0.5))
  levels <- matrix(as.numeric(unlist(places$levels)), length(u))
  strengths <- vapply(places$levels, function(level) of_level(level > 0), 0)
  trends <- matrix(0, length(u), 0)
  for (x in places$regressors) {
    x <- x - weighted.mean(x, loss$counts * inside)
    x <- x / sqrt(weighted.mean(x^2, loss$counts * inside))
    ends <- list(x > 0.5, x > 1.5, x < -0.5, x < -1.5)
    widest <- max(vapply(ends, function(end) strength(u, loss$counts, inside & end, inside & !end, z), 0))
    trends <- cbind(trends, asinh(pmin(pmax(x, 0), 10)), asinh(pmin(pmax(-x, 0), 10)))
    strengths <- c(strengths, widest, widest)
  }
  if (!is.null(places$weights)) {
    trends <- cbind(trends, log(places$weights) / 2)
    strengths <- c(strengths, of_level(places$heavy > 0))
  }
  slopes <- numeric(ncol(trends))
  if (ncol(trends)) {
    sides <- cbind(u > 0, u <= 0, levels, trends * (u > 0), trends * (u <= 0))
    both <- matrix(tail(scale_regression(u, sides, loss, 2)$coefs, 2 * ncol(trends)), ncol = 2)
    slopes <- pmin(both[, 1], both[, 2])
  }
  found <- scale_regression(u / exp(drop(trends %*% slopes)), cbind(1, levels), loss)
  basis <- cbind(1, levels, trends)
  logs <- drop(basis %*% (c(found$coefs, slopes) * c(max(strengths), strengths)))
  list(
    widths = exp(pmax(logs, 0)), chi = found$chi, chi_slope = found$chi_slope, basis = basis,
    effect = cbind(1, basis[, -1, drop = FALSE] * (logs > 0))
  )
}
