log_det <- function(scatter) as.numeric(determinant(as.matrix(scatter))$modulus)

# The log determinant of an ellipsoid that is blown up to hold h rows.
covering_log_det <- function(x, center, scatter, h) {
  log_det(scatter) + ncol(x) * log(sort(mahalanobis(x, center, scatter, tol = 0))[h])
}

bisquare_rho <- function(k) function(d2) robustbase::Mchi(sqrt(d2), k, "bisquare")

s_factor <- function(d2, rho, share) {
  exp(uniroot(function(t) mean(rho(d2 / exp(t))) - share, log(median(d2)) + c(-15, 15), tol = 1e-14)$root)
}

# The log determinant of a shape that is scaled to meet the S-estimate's constraint.
s_log_det <- function(x, center, scatter, rho, share) {
  log_det(scatter) + ncol(x) * log(s_factor(mahalanobis(x, center, scatter, tol = 0), rho, share))
}

ellipsoid <- function(x, center, scatter, objective, ...) {
  scatter <- as.matrix(scatter)
  list(
    center = center, scatter = scatter, objective = objective,
    distances = sqrt(mahalanobis(x, center, scatter, tol = 0)), ...
  )
}

rows_of <- function(x, kept) x[kept, , drop = FALSE]

truncation <- function(share, p) share / pchisq(qchisq(share, p), p + 2)

reweighted <- function(x, center, scatter, correction) {
  kept <- mahalanobis(x, center, as.matrix(scatter), tol = 0) < qchisq(0.975, ncol(x))
  factor <- if (all(kept)) 1 else truncation(0.975, ncol(x)) * correction
  list(center = colMeans(rows_of(x, kept)), scatter = factor * cov(rows_of(x, kept)))
}

# robustbase's small-sample factors, or with `curves` those that the manual gives for ours: no
# table after reweighting, and limits where the curves fail.
mcd_factors <- function(x, fraction, curves = TRUE) {
  off_table <- min(fraction + curves * 1e-12, 1)
  factors <- c(robustbase::.MCDcnp2(ncol(x), nrow(x), fraction), robustbase::.MCDcnp2.rew(ncol(x), nrow(x), off_table))
  if (curves) ifelse(factors < 0 | factors > c(10, 2.5), c(10, 2.5), factors) else factors
}

has_own_factors <- function(x, fraction, reweight) {
  any(abs(mcd_factors(x, fraction) / mcd_factors(x, fraction, FALSE) - 1)[1:(1 + reweight)] > 1e-9)
}

default_scatter <- function(x, name) {
  if (name == "covMcd") {
    fit <- robustbase::covMcd(x)
    return(list(center = fit$center, scatter = fit$cov))
  }
  fit <- getExportedValue("rrcov", name)(x)
  list(center = fit@center, scatter = fit@cov)
}

mcd_search <- function(x, h, fraction, reweight, subsets) {
  # A fraction that was worked out from h may round down to h - 1.
  alpha <- if (robustbase::h.alpha.n(fraction, nrow(x), ncol(x)) == h) fraction else min(fraction + 1e-12, 1)
  fit <- robustbase::covMcd(x, alpha = alpha, nsamp = subsets)
  ordinary <- ncol(x) > 1 && !has_own_factors(x, fraction, reweight)
  ellipsoid(x, if (reweight) fit$center else fit$raw.center, if (reweight) fit$cov else fit$raw.cov,
    if (ncol(x) > 1) fit$crit else min(sapply(0:(nrow(x) - h), function(k) log(var(sort(x)[k + 1:h])))),
    support = seq_len(nrow(x)) %in% fit$best, ordinary = ordinary
  )
}

# One concentration step from the subset, which must leave it as it is, and then the factors.
mcd_from <- function(x, support, h, fraction, reweight) {
  subset <- rows_of(x, support > 0)
  subset <- rows_of(x, order(mahalanobis(x, colMeans(subset), cov(subset), tol = 0) - 1e-9 * support)[1:h])
  factors <- mcd_factors(x, fraction)
  fit <- list(center = colMeans(subset), scatter = cov(subset) * truncation(h / nrow(x), ncol(x)) * factors[1])
  if (reweight) fit <- reweighted(x, fit$center, fit$scatter, factors[2])
  note <- "At this size covMcd's small-sample factor is negative, huge or too small after reweighting. Ours is nearer to unbiased."
  ellipsoid(x, fit$center, fit$scatter, log_det(cov(subset)), note = if (has_own_factors(x, fraction, reweight)) note)
}

mve_search <- function(x, peer, h) {
  if (peer == "CovMve") {
    fit <- rrcov::CovMve(x, nsamp = if (nrow(x) <= 200) 5000 else 500)
    return(list(objective = covering_log_det(x, fit@raw.center, fit@raw.cov, h)))
  }
  fit <- MASS::cov.mve(x, nsamp = if (choose(nrow(x), ncol(x) + 1) < 50000) "exact" else 5000)
  best <- rows_of(x, fit$best)
  list(objective = covering_log_det(x, colMeans(best), cov(best), h))
}

# The ellipsoid's size from its h-th distance, and a lower bound on any around the same rows.
mve_from <- function(x, center, scatter, h, smallest, reweight) {
  n <- nrow(x)
  boundary <- qchisq(if (h > (n + ncol(x) + 1) %/% 2 && h < n) h / n else 0.5, ncol(x)) / (1 + 15 / (n - ncol(x)))^2
  d2 <- mahalanobis(x, center, scatter, tol = 0)
  objective <- covering_log_det(x, center, scatter, h)
  gap <- NULL
  if (smallest) {
    edge <- cbind(1, rows_of(x, abs(d2 / sort(d2)[h] - 1) < 1e-4))
    w <- rep(1 / nrow(edge), nrow(edge))
    for (step in 1:20000) {
      d <- rowSums((edge %*% solve(crossprod(edge, w * edge), tol = 0)) * edge) / ncol(edge)
      gap <- objective - log_det(crossprod(edge, w * edge)) - ncol(x) * log(ncol(x))
      if (gap < 1e-6 * ncol(x)) break
      w <- w * d
    }
  }
  fit <- list(center = center, scatter = scatter * sort(d2)[h] / boundary)
  if (reweight) fit <- reweighted(x, fit$center, fit$scatter, 1)
  ellipsoid(x, fit$center, fit$scatter, objective, gap = if (smallest) max(gap, 0))
}

chi2_mean <- function(f, p, upper) {
  integrate(function(d2) f(d2) * dchisq(d2, p), 0, min(upper, qchisq(1e-18, p, lower.tail = FALSE)), rel.tol = 1e-12)$value
}

# rho, the weight and the tuning constant of an S-estimate, as functions of squared distances.
s_functions <- function(p, rocke, breakdown, rejection) {
  if (rocke) {
    width <- min(qchisq(1 - rejection, p) / p - 1, 1)
    t <- function(d2) pmin(pmax((d2 - 1) / width, -1), 1)
    return(list(rho = function(d2) 0.5 + t(d2) * (3 - t(d2)^2) / 4, weight = function(d2) 1 - t(d2)^2))
  }
  excess <- function(k) chi2_mean(bisquare_rho(k), p, k^2) + pchisq(k^2, p, lower.tail = FALSE) - breakdown
  k <- uniroot(excess, c(0.5, 200), tol = 1e-13)$root
  list(rho = bisquare_rho(k), weight = function(d2) pmax(1 - d2 / k^2, 0)^2, k = k)
}

mm_constant <- function(p, efficiency, shape, least) {
  excess <- function(k) {
    mean_of <- function(f) chi2_mean(function(d2) f(d2, (1 - d2 / k^2)^2, (1 - d2 / k^2) * (1 - 5 * d2 / k^2)), p, k^2)
    if (shape) {
      mean_of(function(d2, w, s) d2 * (s + (p + 1) * w))^2 / mean_of(function(d2, w, s) (d2 * w)^2) / (p * (p + 2)) - efficiency
    } else {
      mean_of(function(d2, w, s) (p - 1) * w + s)^2 / mean_of(function(d2, w, s) d2 * w^2) / p - efficiency
    }
  }
  if (excess(least) >= 0) least else uniroot(excess, c(least, 500), tol = 1e-13)$root
}

smooth_search <- function(x, rocke, breakdown, rejection, efficiency, shape) {
  f <- s_functions(ncol(x), rocke, breakdown, rejection)
  fit <- s <- rrcov::CovSest(x, bdp = breakdown, arp = rejection, method = if (rocke) "rocke" else "sfast", eps = 1e-13, maxiter = 5000)
  ordinary <- !rocke
  if (!is.null(efficiency)) {
    fit <- rrcov::CovMMest(x,
      bdp = breakdown, eff = efficiency, eff.shape = shape,
      control = rrcov::CovControlMMest(
        bdp = breakdown, eff = efficiency, maxiter = 5000, tolSolve = 1e-15,
        sest = rrcov::CovControlSest(bdp = breakdown, eps = 1e-13, maxiter = 5000)
      )
    )
    s <- fit@sest
    ordinary <- fit@c1 > f$k
  }
  # rrcov stops on the change in the objective, with half of the digits, so R takes it on.
  end <- smooth_from(x, s@center, s@cov, rocke, breakdown, rejection, efficiency, shape, if (!is.null(efficiency)) fit)
  objective <- s_log_det(x, s@center, s@cov, f$rho, breakdown)
  if (rocke) list(objective = objective, ordinary = FALSE) else c(end, list(
    ordinary = ordinary, own_center = fit@center, own_scatter = fit@cov,
    stops_short = max(abs(cbind(end$center - fit@center, end$scatter - fit@cov) / sqrt(diag(end$scatter)) / rep(c(1, sqrt(diag(end$scatter))), each = ncol(x)))) > 1e-6
  ))
}

# Reweights until nothing moves. `resize` gives each new shape its size.
iterate <- function(x, fit, weight, resize, damping = 1) {
  for (step in 1:5000) {
    w <- weight(mahalanobis(x, fit$center, fit$scatter, tol = 0))
    moments <- cov.wt(x, w / sum(w), method = "ML")
    scatter <- resize(moments$center, moments$cov, w)
    center <- fit$center + damping * (moments$center - fit$center)
    change <- max(abs(solve(fit$scatter, scatter, tol = 0) - diag(ncol(x))), abs(center - fit$center))
    fit <- list(center = center, scatter = fit$scatter + damping * (scatter - fit$scatter))
    if (change < 1e-11) break
  }
  fit
}

smooth_from <- function(x, center, scatter, rocke, breakdown, rejection, efficiency, shape, mm = NULL) {
  p <- ncol(x)
  f <- s_functions(p, rocke, breakdown, rejection)
  constrained <- function(center, scatter, w) scatter * s_factor(mahalanobis(x, center, scatter, tol = 0), f$rho, breakdown)
  fit <- iterate(x, list(center = center, scatter = constrained(center, scatter)), f$weight, constrained, if (rocke) 0.2 else 1)
  objective <- log_det(fit$scatter)
  if (rocke) {
    fit$scatter <- fit$scatter * median(mahalanobis(x, fit$center, fit$scatter, tol = 0)) / qchisq(0.5, p)
  }
  if (!is.null(efficiency)) {
    k <- mm_constant(p, efficiency, shape, f$k)
    at_s_size <- function(center, scatter, w) scatter * exp((objective - log_det(scatter)) / p)
    if (!is.null(mm)) fit <- list(center = mm@center, scatter = at_s_size(NULL, mm@cov))
    fit <- iterate(x, fit, function(d2) pmax(1 - d2 / k^2, 0)^2, at_s_size)
  }
  ellipsoid(x, fit$center, fit$scatter, objective)
}

# The further variance that a tied column is given where rows are weighed.
tie_noise <- function(x) {
  counts <- ave(x, match(x, x), FUN = length)
  if (max(counts) < max(0.2 * length(x), 3) || max(counts) > length(x) - 3) {
    return(0)
  }
  modes <- sort(x[counts == max(counts)])
  sizes <- abs(x - modes[which.min(round(abs(modes), 9))])
  kept <- x[sizes <= 5 * (1 + 1e-9) * median(sizes[sizes > 0])]
  squares <- (kept - mean(kept))^2
  min(sizes[sizes > 0])^2 / 6 + max(mean(squares^2) / (3 * mean(squares)) - mean(squares), 0)
}

tied_count <- function(x) list(count = sum(apply(x, 2, tie_noise) > 0))

hybrid_from <- function(x, center, scatter) {
  noise <- diag(apply(x, 2, tie_noise), ncol(x))
  p <- ncol(x)
  ends <- sqrt(qchisq(c(0.975, 0.9999), p))
  weight <- function(d2) (1 - pmin(pmax((sqrt(d2) - ends[1]) / diff(ends), 0), 1)^2)^2
  tail_mean <- function(f) integrate(function(d2) f(d2) * weight(d2) * dchisq(d2, p), ends[1]^2, ends[2]^2, rel.tol = 1e-12)$value
  factor <- (0.975 + tail_mean(function(d2) 1)) / (pchisq(ends[1]^2, p + 2) + tail_mean(function(d2) d2 / p))
  fit <- iterate(x, list(center = center, scatter = scatter + noise), weight, function(center, scatter, w) (scatter + noise) * factor / (1 - 1 / sum(w)))
  fit$scatter <- fit$scatter - noise * factor / (1 - 1 / sum(weight(mahalanobis(x, fit$center, fit$scatter, tol = 0))))
  ellipsoid(x, fit$center, fit$scatter, log_det(fit$scatter))
}

# A start grown by exact tests at 1%, with its size and its distance from the normal law.
grown <- function(x, kept) {
  p <- ncol(x)
  distances <- function(kept) mahalanobis(x, colMeans(rows_of(x, kept)), cov.wt(rows_of(x, kept), method = "ML")$cov, tol = 0)
  for (turn in 1:100) {
    m <- sum(kept)
    d2 <- distances(kept) / truncation(0.99, p)
    passed <- ifelse(kept, d2 / (m - 1) <= qbeta(0.99, p / 2, (m - 1 - p) / 2), d2 / (m + 1 + d2) <= qbeta(0.99, p / 2, (m - p) / 2))
    if (all(passed == kept) || 2 * sum(passed) <= nrow(x)) break
    kept <- passed
  }
  m <- sum(kept)
  law <- pbeta(sort(distances(kept)[kept]) / (m - 1), p / 2, max(m - p - 1, 1) / 2)
  list(kept = kept, misfit = max(abs(law - (1:m - 0.5) / m)), size = log_det(cov(rows_of(x, kept))))
}

# The starts of R's own estimators that the hybrid's rule prefers to ours: a tighter set that is
# as normal, or one that is clearly more normal. Tied columns are blurred at random, so not judged.
hybrid_rivals <- function(x, support) {
  if (tied_count(x)$count) {
    return(list(better = 0))
  }
  n <- nrow(x)
  ours <- grown(x, support > 0)
  fits <- list(robustbase::covMcd(x, nsamp = 2000), if (ncol(x) > 1) robustbase::covMcd(x, nsamp = "deterministic"))
  list(better = sum(vapply(Filter(length, fits), function(fit) {
    rival <- grown(x, rank(mahalanobis(x, fit$raw.center, fit$raw.cov, tol = 0), ties.method = "first") <= sum(support))
    is_other <- sum(rival$kept != ours$kept) > 2 * ncol(x) + n / 20
    is_other && (rival$misfit <= ours$misfit && rival$size < ours$size || rival$misfit + 0.05 + 1 / sqrt(n) < ours$misfit)
  }, TRUE)))
}

flat_rows <- function(x, normal, support) {
  on <- abs(cbind(x, 1) %*% normal) < 1e-4 & support > 0
  list(count = if (2 * sum(on) >= nrow(x)) sum(on) else 0, variance = abs(min(eigen(cov(rows_of(x, on)))$values)))
}
