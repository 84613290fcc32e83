# Generalised linear models: glmrob, and the equations of the deviance weights.

glm_family <- function(family, link) {
  if (family == "NegativeBinomial") family <- "Poisson"
  switch(family, Binomial = binomial(link), Poisson = poisson(link), Gamma = Gamma(link))
}

glmrob_fit <- function(x, totals, sizes, offset, kept, family, link, c) {
  y <- if (family == "Binomial") cbind(totals, sizes - totals) else totals
  fit <- robustbase::glmrob(
    y ~ x - 1 + offset(offset), family = glm_family(family, link), weights.on.x = function(...) kept,
    control = robustbase::glmrobMqle.control(acc = 1e-11, maxit = 2000, tcc = c)
  )
  list(coefficients = coef(fit), bse = sqrt(diag(fit$cov)), weights = fit$w.r)
}

# One row's law: its variance, its deviance at y, and the mean of a function of y and the deviance.
# The function may have `kinks`, at so many deviations from the mean.
row_law <- function(family, m, size, dispersion, kinks) {
  ratio <- function(y, m) ifelse(y > 0, y * log(y / m), 0)
  over <- function(y, mass, d) function(f) sum(mass * f(y, d(y)))
  if (family == "Binomial") {
    d <- function(y) 2 * (ratio(y, m) + ratio(size - y, size - m))
    plain <- over(0:size, dbinom(0:size, size, m / size), d)
    # Dispersion stretches the residuals of the binomial.
    return(list(
      variance = dispersion * m * (1 - m / size), deviance = function(y) d(y) / dispersion,
      mean = function(f) plain(function(y, d) f(m + (y - m) * sqrt(dispersion), d))
    ))
  }
  if (family == "Gamma") {
    k <- size / dispersion
    d <- function(y) 2 * k * (y / m - 1 - log(y / m))
    at <- function(f) function(p) f(qgamma(p, k, k / m), d(qgamma(p, k, k / m)))
    ends <- unique(c(0, pgamma(1 + kinks / sqrt(k), k, k), 1))
    pieces <- function(f) mapply(function(low, high) integrate(at(f), low, high, rel.tol = 1e-9)$value, head(ends, -1), ends[-1])
    return(list(variance = m^2 / k, deviance = d, mean = function(f) sum(pieces(f))))
  }
  k <- 1 / dispersion
  d <- function(y) 2 * (ratio(y, m) - if (dispersion > 0) (y + k) * log1p((y - m) / (m + k)) else y - m)
  y <- qnbinom(1e-13, k, mu = m):(qnbinom(1e-13, k, mu = m, lower.tail = FALSE) + 1)
  list(variance = m + m^2 / k, deviance = d, mean = over(y, dnbinom(y, k, mu = m), d))
}

glm_point <- function(x, sizes, offset, family, link, beta) {
  own <- glm_family(family, link)
  eta <- drop(x %*% beta) + offset
  list(means = sizes * own$linkinv(eta), slopes = sizes * own$mu.eta(eta), gradient = x * sizes * own$mu.eta(eta))
}

by_law <- function(family, means, sizes, dispersion, figures, kinks = 0) {
  as.data.frame(t(sapply(seq_along(means), function(i) {
    law <- row_law(family, means[i], sizes[i], dispersion, kinks)
    unlist(c(variance = law$variance, figures(law, i)))
  })))
}

# One of Fisher's steps from `start`, with every mean summed over the whole law.
deviance_weights_step <- function(x, totals, sizes, offset, counts, family, link, a, start, dispersion) {
  at <- glm_point(x, sizes, offset, family, link, start)
  means <- at$means
  rows <- by_law(family, means, sizes, dispersion, function(law, i) {
    tilted <- function(f) law$mean(function(y, d) exp(-a * d / 2) * f((y - means[i]) / sqrt(law$variance), d))
    c(
      d = law$deviance(totals[i]), weight = tilted(function(r, d) 1),
      first = tilted(function(r, d) r), second = tilted(function(r, d) r^2), deviance = tilted(function(r, d) d)
    )
  })
  w <- exp(-a * rows$d / 2)
  z <- at$gradient / sqrt(rows$variance)
  psi <- w * (totals - means) / sqrt(rows$variance) - rows$first
  due <- sum(counts * rows$deviance) / sum(counts * rows$weight) * (1 - ncol(x) / sum(counts))
  step <- lm.wfit(z, psi / rows$second, counts * rows$second)$coefficients
  list(
    coefficients = start + step, weights = w, misfit = weighted.mean(rows$d, counts * w) / due,
    psi = psi, lengths = at$slopes / sqrt(rows$variance)
  )
}

# The same step for Huber's psi, where glmrob has no fit, or solves for the dispersion loosely.
huber_step <- function(x, totals, sizes, offset, counts, family, link, c, start, dispersion) {
  at <- glm_point(x, sizes, offset, family, link, start)
  clip <- function(r) pmax(pmin(r, c), -c)
  rows <- by_law(family, at$means, sizes, dispersion, function(law, i) {
    mean_of <- function(f) law$mean(function(y, d) f((y - at$means[i]) / sqrt(law$variance)))
    list(mean = mean_of(clip), slope = mean_of(function(r) r * clip(r)), square = mean_of(function(r) clip(r)^2))
  }, kinks = c * -1:1)
  r <- (totals - at$means) / sqrt(rows$variance)
  step <- lm.wfit(at$gradient / sqrt(rows$variance), (clip(r) - rows$mean) / rows$slope, counts * rows$slope)$coefficients
  list(
    coefficients = start + step, weights = c / pmax(abs(r), c), misfit = sum(counts * clip(r)^2) / sum(counts * rows$square),
    psi = clip(r) - rows$mean, lengths = at$slopes / sqrt(rows$variance), expected = rows
  )
}

# A step, with what the covariances need: each row's slope by differences, and for Huber's psi
# Cantoni and Ronchetti's matrix. `kept` are the leverage weights, and `n` counts all rows.
glm_step <- function(step, x, offset, counts, kept, n, link, ...) {
  at <- function(shift) match.fun(step)(x = x, offset = offset + shift, counts = counts * kept, link = link, ...)
  answer <- at(0)
  h <- 1e-5 / pmax(abs(answer$lengths), !link %in% c("identity", "sqrt", "inverse"))
  low <- at(-h)
  high <- at(h)
  answer$slope <- (low$lengths * low$psi - high$lengths * high$psi) / (2 * h * answer$lengths^2)
  if (!is.null(expected <- answer$expected)) {
    z <- x * answer$lengths
    bread <- solve(crossprod(z, counts * kept * expected$slope * z))
    mean <- colSums(counts * kept * expected$mean * z)
    answer$glmrob <- bread %*% (crossprod(z, counts * kept^2 * expected$square * z) - tcrossprod(mean) / n) %*% bread
  }
  answer[names(answer) != "expected"]
}
