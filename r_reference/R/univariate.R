between <- function(x, low, high) {
  n <- length(x)
  w <- pmax(pmin(1:n, n * high) - pmax(0:(n - 1), n * low), 0)
  weighted.mean(sort(x)[w > 1e-9], w[w > 1e-9])
}
trimmed <- function(x, a) if (a < 0.5) between(x, a, 1 - a) else median(x)
outmean <- function(x) 2 * mean(x) - trimmed(x, 0.25)
moment <- function(x, k) mean((x - mean(x))^k) / mean((x - mean(x))^2)^(k / 2)
hogg_q <- function(x) (between(x, 0.95, 1) - between(x, 0, 0.05)) / (between(x, 0.5, 1) - between(x, 0, 0.5))
normalised_mad <- function(x) mad(x, constant = 1 / qnorm(0.75))

one_step <- function(x, k) {
  s <- normalised_mad(x)
  u <- (x - median(x)) / s
  median(x) + if (s > 0) s * sum(pmax(pmin(u, k), -k)) / sum(abs(u) <= k) else 0
}

reweighted_location <- function(x, weight, scale, steps) {
  t <- median(x)
  for (step in seq_len(steps)) if (scale(t) > 0) t <- weighted.mean(x, weight((x - t) / scale(t)))
  t
}

# hubers stops after 30 steps, so its equations are iterated on from there.
proposal_2 <- function(x, k) {
  fit <- MASS::hubers(x, k)
  expected <- pchisq(k^2, 3) + k^2 * 2 * pnorm(-k)
  if (fit$s == 0) fit$s <- sd(x)
  for (step in 1:5000) {
    clipped <- pmin(pmax(x, fit$mu - k * fit$s), fit$mu + k * fit$s)
    fit <- list(mu = mean(clipped), s = sqrt(sum((clipped - mean(clipped))^2) / (length(x) - 1) / expected))
  }
  fit
}

estimators <- list(
  mean = function(x) mean(x),
  median = function(x) median(x),
  trimmed_mean = function(x, proportion = 0.1) trimmed(x, proportion),
  outmean = outmean,
  edgeworth = function(x) sum(c(5, 6, 5) * quantile(x, 1:3 / 4, type = 2)) / 16,
  hodges_lehmann = function(x) {
    if (length(x) < 50 && !anyDuplicated(abs(x)) && all(x != 0)) {
      return(wilcox.test(x, conf.int = TRUE)$estimate)
    }
    # With ties, wilcox.test only approximates the median.
    means <- outer(x, x, "+") / 2
    median(means[upper.tri(means, diag = TRUE)])
  },
  short = function(x, limits = c(1, 0.5)) {
    mean(c(mean(x), sapply(limits, function(limit) mean(x[abs(x - mean(x)) <= limit]))), na.rm = TRUE)
  },
  huber_p15 = function(x) one_step(x, 1.5),
  andrews_amt = function(x) {
    weight <- function(z) ifelse(z == 0, 1, sin(z) / z * (abs(z) < pi))
    reweighted_location(x, weight, function(t) 2.1 * mad(x, constant = 1), 1000)
  },
  tukey_biweight = function(x) {
    reweighted_location(x, function(u) pmax(1 - u^2, 0)^2, function(t) 6 * median(abs(x - t)), 6)
  },
  m_estimate = function(x, norm = list(family = "huber", tuning = 1.345), scale = normalised_mad(x)) {
    if (identical(norm$family, "huber")) {
      return(robustbase::huberM(x, k = norm$tuning, s = scale, tol = 1e-13, warn0scale = FALSE)$mu)
    }
    reweighted_location(x, norm_functions(norm)$weight, function(t) scale, 1000)
  },
  proposal_2 = function(x, k = 1.5) proposal_2(x, k)$mu,
  skewness = function(x) moment(x, 3),
  kurtosis = function(x) moment(x, 4),
  hogg_q = hogg_q,
  bias = function(x, truth) (mean(x) - truth) / sd(x),
  hogg_t1 = function(x) {
    q <- round(hogg_q(x), 10)
    if (q < 2) outmean(x) else trimmed(x, if (q <= 2.6) 0 else if (q <= 3.2) 3 / 16 else 3 / 8)
  },
  hogg_t2 = function(x) if (abs(moment(x, 3)) < 1) outmean(x) else trimmed(x, if (abs(moment(x, 3)) < 2) 0.1 else 0.25),
  adaptive_huber = function(x) {
    shape <- c(abs(moment(x, 3)), moment(x, 4))
    one_step(x, if (all(shape < c(1, 4))) 2 else if (all(shape < c(2, 8))) 1.5 else 1.2)
  },
  scale.qn = function(x, small_sample = TRUE) robustbase::Qn(x, constant = 2.21914, finite.corr = small_sample),
  scale.sn = function(x, small_sample = TRUE) robustbase::Sn(x, constant = 1.1926, finite.corr = small_sample),
  scale.tau = function(x, small_sample = FALSE) robustbase::scaleTau2(x, consistency = if (small_sample) "finiteSample" else TRUE),
  scale.proposal_2 = function(x, k = 1.5) proposal_2(x, k)$s,
  scale.m_scale = function(x, breakdown = 0.5, ddof = 0, tuning) {
    control <- robustbase::lmrob.control(tuning.chi = tuning, bb = breakdown, scale.tol = 1e-13, maxit.scale = 5000)
    robustbase::lmrob.S(matrix(1, length(x), ddof), x, control, only.scale = TRUE)
  }
)

estimate <- function(name, x, options) list(value = do.call(estimators[[name]], c(list(x), options)))

# robustbase's psi, psi' and rho, or psi from its equation with the others by calculus.
norm_values <- function(family, tuning, u) {
  k <- tuning
  written <- switch(family,
    andrews = function(u) k * sin(u / k) * (abs(u) < k * pi),
    out_huber = function(u) u - k[2] * pmax(pmin(u, k[1]), -k[1]),
    asymmetric = function(u) pmax(pmin(u, 2 * k[1] * k[2]), -2 * k[1] * (1 - k[2]))
  )
  if (!is.null(written)) {
    rho <- sapply(u, function(end) mean(written((1:1e5 - 0.5) / 1e5 * end)) * end)
    return(list(psi = written(u), slope = (written(u + 1e-7) - written(u - 1e-7)) / 2e-7, rho = rho))
  }
  rho <- if (family == "huber") robustbase::Mpsi(u, k, family, -1) else robustbase::Mchi(u, k, family) * robustbase::MrhoInf(k, family)
  list(psi = robustbase::Mpsi(u, k, family), slope = robustbase::Mpsi(u, k, family, 1), rho = rho)
}
