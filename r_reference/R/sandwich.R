# The covariances that R has no function for, from their equations.
# `rows` has each row's score psi, its derivative slope and its weight. Where the scale was
# estimated, it also has the row's u and its term chi in the scale's equation.
sandwich <- function(x, rows, scale, type, kwds) {
  psi <- rows[["psi"]]
  slope <- rows[["slope"]]
  w <- rows[["weights"]]
  if (!is.null(rows[["shrink"]])) x <- x * rows[["shrink"]]
  # A row is so many observations, or if it was sampled one observation of that size.
  count <- if (is.null(rows$counts)) rep(1, nrow(x)) else rows$counts
  size <- if (kwds$sampled) count else 1
  n <- round(sum(count))
  p <- ncol(x) + kwds$absorbed
  gram <- function(v) crossprod(x, count * v * x)
  # Where the objective is flat, the weights stand in for its curvature.
  root <- solve(chol(gram(w)))
  hessian <- gram(slope)
  if (!is.null(rows$levels)) {
    by_level <- function(v) rowsum(count * rows$lengths * v, rows$levels[, 1])
    curvatures <- drop(pmax(by_level(slope * rows$lengths), 0.2 * by_level(w * rows$lengths)))
    hessian <- hessian - crossprod(by_level(slope * x) / sqrt(ifelse(curvatures > 0, curvatures, Inf)))
  }
  spectrum <- eigen(t(root) %*% hessian %*% root, symmetric = TRUE)
  curvature <- ifelse(spectrum$values > 1e-7 * spectrum$values[1], spectrum$values, 1)
  axes <- root %*% spectrum$vectors
  bread <- scale * axes %*% (t(axes) / curvature)

  mean <- function(v) sum(count * v) / n
  distance <- size * (rowSums((x %*% root)^2) + if (is.null(rows$level_distance)) 0 else rows$level_distance)
  h <- pmin(w * distance, 1)
  variance <- n * mean(psi^2) / (n - p)
  pooled <- w^2 * variance / min(max(mean(slope), 0.2), 1)^(2 * h^2)
  reach <- pmin(4 * distance / (1 + (distance * n / (3 * p))^2), 1)
  doubt <- if (kwds$doubt) kwds$doubt * variance * pmax(1 - 2 * w, 0) * reach * pmax(1 - (rows$u / 14)^2, 0)^2 else 0
  k <- 1 + p / n * mean((slope - mean(slope))^2) / mean(slope)^2
  if (type == "H1") {
    return(list(cov = (scale * k / mean(slope))^2 * variance * solve(gram(1))))
  }
  through_scale <- scale_effects(x, rows, count)
  scores <- count * (psi * x - through_scale)
  corrected <- function(factor, lent = 0) crossprod(sqrt(count * size) * (sqrt(factor) * psi * x - through_scale)) + gram(size * lent * pooled)
  deleted <- function(power) corrected(ifelse(h < 1 - 1e-8, (1 - h)^-power, 0), h >= 1 - 1e-8)
  # (I - H)^-1 of each cluster's score, by 30 terms of its series.
  jackknifed <- function(g) {
    z <- x %*% root
    g <- match(g, sort(unique(g)))
    total <- term <- rowsum(count * psi * z, g)
    for (k in 1:30) total <- total + (term <- rowsum(count * w * rowSums(z * term[g, , drop = FALSE]) * z, g))
    total %*% solve(root, tol = 0) - rowsum(count * through_scale, g)
  }
  clustered <- function(g) {
    kept <- if (is.null(rows$linked)) rep(TRUE, length(g)) else rows$linked > 0
    clusters <- length(unique(g[kept]))
    m <- n - sum(!kept)
    unnested <- function(level) if (nrow(unique(cbind(level, g)[kept, ])) == length(unique(level[kept]))) 0 else length(unique(level[kept])) - 1
    effects <- if (is.null(rows$levels)) 0 else 1 + sum(apply(rows$levels, 2, unnested))
    if (kwds$jackknife) {
      return(crossprod(jackknifed(g)) * (clusters - 1) / clusters * (m - 1) / (m - max(effects, 1)))
    }
    small <- if (kwds$sampled && !effects) 1 else (m - 1) / (m - ncol(x) - effects)
    crossprod(rowsum(scores, g)) * if (kwds$correct) clusters / (clusters - 1) * small else 1
  }
  newey_west <- function(scores, unit = rep(1, nrow(scores))) {
    Reduce(`+`, lapply(seq_len(min(length(kwds$window), nrow(scores))) - 1, function(k) {
      early <- seq_len(nrow(scores) - k)
      products <- crossprod(scores[early, , drop = FALSE] * (unit[early] == unit[early + k]), scores[early + k, , drop = FALSE])
      kwds$window[k + 1] * (products + t(products)) / (1 + (k == 0))
    }))
  }
  panel_factor <- function(units) switch(kwds$correction, hac = n / (n - ncol(x)), cluster = units / (units - 1) * (n - 1) / (n - ncol(x)), 1)
  g <- kwds$groups
  meat <- switch(type,
    cluster = if (ncol(g) == 1) clustered(g[, 1]) else clustered(g[, 1]) + clustered(g[, 2]) - clustered(paste(g[, 1], g[, 2])),
    HAC = newey_west(scores) * if (kwds$correct) n / (n - ncol(x)) else 1,
    "hac-panel" = newey_west(scores[order(g[, 1], if (is.null(kwds$time)) g[, 1] else kwds$time), , drop = FALSE], sort(g[, 1])) * panel_factor(max(g) + 1),
    "hac-groupsum" = newey_west(rowsum(scores, kwds$time)) * panel_factor(max(kwds$time) + 1),
    HC0 = corrected(1),
    design = corrected(n / (n - 1)),
    HC1 = corrected(n / (n - p)),
    HC2 = deleted(1),
    HC3 = deleted(2),
    HC4 = corrected((1 - h) / (1 - pmin(h, 0.9))^pmin(4, n * h / p), h) + gram(size * doubt),
    H2 = k * variance / mean(slope) * gram(slope),
    H3 = variance / k * gram(1)
  )
  # Two-way clusters and uniform windows can give negative variances, which are set to zero.
  spectrum <- eigen(t(root) %*% meat %*% root, symmetric = TRUE)
  half <- bread %*% solve(t(root), spectrum$vectors, tol = 0) %*% diag(sqrt(pmax(spectrum$values, 0)), ncol(x))
  changes <- (ifelse(h < 1 - 1e-9, psi / (1 - h), 0) * x) %*% bread
  list(
    cov = tcrossprod(half) * if (type %in% c("HC4", "cluster", "HAC", "hac-panel", "hac-groupsum")) kwds$inflation^2 else 1,
    bread = bread, hat = h, dfbeta = changes, cooks = rowSums((changes %*% solve(t(root), tol = 0))^2) / (p * scale^2)
  )
}

# What each row adds to the fit's equations by moving the scale, or the rows' own scales.
scale_effects <- function(x, rows, count) {
  if (is.null(rows[["chi"]])) {
    return(0 * x)
  }
  pull <- count * rows$u * rows$slope
  if (is.null(rows$basis)) {
    return(outer(rows[["chi"]], colSums(pull * x)) / max(sum(count * rows$chi_slope), sqrt(sum(count * rows[["chi"]]^2))))
  }
  effect <- if (is.null(rows$effect)) rows$basis else rows$effect
  slopes <- crossprod(rows$basis, count * rows$chi_slope * rows$basis)
  diag(slopes) <- pmax(diag(slopes), sqrt(colSums(count * (rows[["chi"]] * rows$basis)^2)))
  (rows[["chi"]] * rows$basis) %*% MASS::ginv(slopes, 1e-15) %*% crossprod((pull + count * rows$psi) * effect, x)
}

# The MAD's chi is a step, smoothed to a ramp in log(size) within a factor of 1.25.
mad_terms <- function(r, scale) {
  logs <- log(abs(r) / (qnorm(0.75) * scale)) / log(1.25)
  list(chi = pmin(pmax(logs, -1), 1) / 2, chi_slope = (abs(logs) < 1) / (2 * log(1.25)))
}
