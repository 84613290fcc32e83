# Rows that count several times, and absorbed effects, which robustbase has no functions for.

# The mean of the sorted values over one unit of count. For whole counts it is quantile()'s.
counted_quantile <- function(values, counts, q) {
  ends <- cumsum(counts[order(values)])
  start <- q * max(sum(counts) - 1, 0)
  weighted.mean(sort(values), pmax(pmin(ends, start + 1) - pmax(c(0, head(ends, -1)), start), 0))
}

counted_scale <- function(r, counts, chi, total) {
  guess <- log(median(abs(r[r != 0 & counts > 0])))
  exp(uniroot(function(t) sum(counts * chi(r / exp(t))) - total, guess + c(-20, 20), tol = 1e-14)$root)
}

# A scale by its name, of residuals with counts and so many degrees of freedom.
named_scale <- function(name, r, counts, df, tuning = 1.345, breakdown = 0.5, family = "bisquare") {
  switch(name,
    "MAD" = counted_quantile(abs(r), counts, 0.5) / qnorm(0.75),
    "proposal 2" = counted_scale(r, counts, function(v) pmin(v^2, tuning^2), df * (pchisq(tuning^2, 3) + tuning^2 * 2 * pnorm(-tuning))),
    "S-scale" = counted_scale(r, counts, function(v) robustbase::Mchi(v, tuning, family), breakdown * df)
  )
}

counted_m_fit <- function(x, y, norm, name, scale, start, counts) {
  df <- round(sum(counts)) - ncol(x)
  fit <- reweighted_fit(x, y, norm, if (is.null(name)) scale else function(r) named_scale(name, r, counts, df), start, counts = counts)
  if (identical(name, "MAD")) {
    return(c(fit, mad_terms(fit$u, 1)))
  }
  clipped <- pmin(fit$u^2, 1.345^2)
  c(fit, if (!is.null(name)) list(chi = clipped - weighted.mean(clipped, counts), chi_slope = 2 * fit$u^2 * (abs(fit$u) < 1.345)))
}

# Reweighting with a dummy for each level, from a fit with the residuals r. The largest factor comes first.
panel_fit <- function(x, y, levels, roots, shrink, counts, sampled, norm, rule, scale, start, r) {
  norm <- norm_functions(norm)
  dummies <- do.call(cbind, lapply(seq_len(ncol(levels)), function(f) outer(levels[, f], sort(unique(levels[, f])), "=="))) * roots
  rank <- qr(dummies)$rank
  beta <- start
  for (step in 1:20) {
    w <- norm$weight(r * shrink / scale) * (shrink > 0)
    lengths <- (roots * shrink)^2
    masses <- ave(counts * lengths * w, levels[, 1], FUN = sum)
    distance <- ifelse(masses > 0, lengths / masses, 0)
    if (!is.null(rule)) {
      room <- pmax(1 - distance * w * if (sampled) counts else 1, 0)
      df <- sum(counts * room) - ncol(x) - rank + length(unique(levels[, 1]))
      scale <- do.call(named_scale, c(rule, list(r = r / sqrt(pmax(room, 1e-9)), counts = counts * room, df = df)))
    }
    change <- lm.wfit(cbind(dummies, x), r, counts * w * shrink^2)$coefficients
    moved <- drop(cbind(dummies, x) %*% ifelse(is.na(change), 0, change))
    beta <- beta + tail(change, ncol(x))
    r <- r - moved
    if (max(abs(x %*% tail(change, ncol(x)))) < 1e-9 * scale) break
  }
  u <- r * shrink / scale
  centers <- as.matrix(lm.wfit(dummies, x, counts * w * shrink^2)$coefficients)
  sizes <- apply(levels, 2, function(level) ave(if (sampled) 1 + 0 * counts else counts, level, FUN = sum))
  list(
    coefficients = beta, scale = scale, objective = if (identical(rule$name, "S-scale") || is.null(rule)) NULL else sum(counts * norm$rho(u)),
    weights = w, psi = u * w, slope = norm$slope(u) * (shrink > 0), u = u, shrink = shrink, lengths = roots * shrink, level_distance = distance, levels = levels,
    within = x - dummies %*% ifelse(is.na(centers), 0, centers), linked = apply(sizes > 1, 1, all), absorbed = rank
  )
}

# Least squares by fixest, or with sampling weights alone by survey.
squares_fit <- function(x, y, levels, weights, groups) {
  data <- data.frame(y, x = I(x), g = if (is.null(groups)) seq_along(y) else groups)
  if (is.null(levels)) {
    fit <- survey::svyglm(y ~ x - 1, survey::svydesign(~g, weights = weights, data = data))
  } else {
    data <- data.frame(data, f = levels)
    formula <- as.formula(paste("y ~ x |", paste(names(data)[-(1:3)], collapse = "+")))
    fit <- fixest::feols(formula, data, weights = weights, cluster = ~g, fixef.tol = 1e-11, nthreads = 1, notes = FALSE)
  }
  list(coefficients = coef(fit), cov = unclass(vcov(fit))[, , drop = FALSE])
}
