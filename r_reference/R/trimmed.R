constant_column <- function(x) which(apply(x, 2, function(v) all(v == v[1])))[1]

# Calls a fitter that adds the constant itself, and returns coefficients for the columns of x.
with_own_constant <- function(x, fitter) {
  k <- constant_column(x)
  if (is.na(k)) {
    return(lapply(fitter(x, FALSE), unname))
  }
  lapply(fitter(x[, -k, drop = FALSE], TRUE), function(b) append(b[-1], b[1] / x[1, k], k - 1))
}

smallest_squares <- function(x, y, beta, h) sort(drop(y - x %*% beta)^2)[1:h]

exact_or <- function(y, size, beta, otherwise) {
  if (size <= 1e-9 * max(mad(y), median(abs(y)))) list(coefficients = beta, scale = 0, objective = 0) else otherwise
}

# ltsReg's search, or one concentration step from `start`; then its scales and reweighting.
lts_fit <- function(x, y, h, fraction, reweight, constant, subsets, start) {
  n <- nrow(x)
  own <- fit <- NULL
  if (is.null(start)) {
    own <- with_own_constant(x, function(regressors, constant) {
      # A fraction that was worked out from h may round down to h - 1.
      alpha <- if (robustbase::h.alpha.n(fraction, n, ncol(x)) == h) fraction else min(fraction + 1e-12, 1)
      fit <<- if (ncol(regressors)) {
        robustbase::ltsReg(regressors, y, intercept = constant, alpha = alpha, nsamp = subsets, mcd = FALSE)
      } else {
        robustbase::ltsReg(y ~ 1, alpha = alpha, mcd = FALSE)
      }
      if (fit$quan != h) stop("ltsReg cannot take this h")
      list(raw = fit$raw.coefficients, final = fit$coefficients)
    })
  }
  refit <- function(beta, kept) {
    change <- lm.fit(x[kept, , drop = FALSE], drop(y - x %*% beta)[kept])$coefficients
    beta + ifelse(is.na(change), 0, change)
  }
  raw <- if (is.null(own)) start else own$raw
  kept <- rank(abs(y - x %*% raw), ties.method = "first") <= h
  beta <- raw <- refit(raw, kept)
  objective <- sum(smallest_squares(x, y, raw, h))
  factor <- function(f, most) {
    value <- f(ncol(x), intercept = constant, n, fraction)
    if (value < 0 || value > most) most else value
  }
  raw_variance <- truncation(h / n, 1) * n / h
  exact_or(y, sqrt(objective / h), raw, {
    scale <- sqrt(objective / h * truncation(h / n, 1)) * factor(robustbase:::LTScnp2, 10)
    share <- h / n
    variance <- raw_variance
    if (reweight) {
      kept <- drop(abs(y - x %*% raw) <= qnorm(0.9875) * scale)
      beta <- refit(raw, kept)
      scale <- sqrt(sum(drop(y - x %*% beta)[kept]^2) / (sum(kept) - 1) * truncation(mean(kept), 1)) *
        if (all(kept)) 1 else factor(robustbase:::LTScnp2.rew, 2.5)
      share <- 0.975
      edge <- 2 * qnorm(0.9875) * dnorm(qnorm(0.9875))
      variance <- (share + edge + edge^2 * raw_variance) / share^2
    }
    excess <- 1.5 * ncol(x) / n - if (reweight) 0 else 1.15 / n^(1 / 3)
    answer <- list(
      inflation = 1 + excess * min(2.3 * (1 - h / n), 1), doubt = 2.5 * reweight,
      coefficients = beta, scale = scale, objective = objective, weights = kept, u = drop(y - x %*% beta) / scale,
      psi = kept * drop(y - x %*% beta) / scale, slope = kept / sqrt(truncation(share, 1) * share * variance)
    )
    is_usual <- factor(robustbase:::LTScnp2, 10) < 10 && qr(x[kept, , drop = FALSE])$rank == ncol(x)
    if (is.null(own) || !is_usual) {
      answer
    } else if (!reweight) {
      as_returned(answer, coefficients = own$raw)
    } else if (constant && is.na(constant_column(x))) {
      c(answer, note = "ltsReg takes no weights. On the rescaled rows it has the factors of a model with no intercept.")
    } else if (ncol(x) == 1 && constant) {
      c(answer, note = "For a location alone, ltsReg reweights by another rule than for a regression. Ours keeps to one.")
    } else if (factor(robustbase:::LTScnp2.rew, 2.5) < 2.5) {
      as_returned(answer, coefficients = own$final, scale = fit$scale)
    } else {
      as_returned(answer, coefficients = own$final)
    }
  })
}

# lqs's search, or the h-th squared residual of `start`.
lms_fit <- function(x, y, h, start) {
  n <- nrow(x)
  beta <- start
  if (is.null(start)) {
    subsets <- if (choose(n, ncol(x)) < 50000) "exact" else 5000
    beta <- with_own_constant(x, function(regressors, constant) {
      fit <- if (ncol(regressors)) {
        MASS::lqs(regressors, y, intercept = constant, method = "lqs", quantile = h, nsamp = subsets)
      } else {
        MASS::lqs(y ~ 1, method = "lqs", quantile = h)
      }
      list(coef(fit))
    })[[1]]
  }
  objective <- smallest_squares(x, y, beta, h)[h]
  r <- drop(y - x %*% beta)
  exact_or(y, sqrt(objective), beta, {
    scale <- sqrt(objective) / qnorm((n + 1 + h) / (2 * n + 2)) * (1 + 5 / (n - ncol(x)))
    # Rows that do not hold the strip could have it narrowed. Lawson's steps would find that.
    inside <- r^2 <= objective * (1 + 1e-7)
    w <- as.numeric(r[inside]^2 >= objective * (1 - 1e-7))
    for (step in 1:3000) {
      left <- lm.wfit(x[inside, , drop = FALSE], r[inside], w)$residuals
      bound <- sum(w * left^2) / sum(w)
      if (bound >= objective * (1 - 1e-7) || bound < 1e-20 * objective) break
      w <- w * abs(left) / max(w * abs(left))
    }
    list(
      coefficients = beta, scale = scale, objective = objective, weights = abs(r) <= 2.5 * scale, bound = bound,
      peer = if (is.null(start)) "coefficients"
    )
  })
}
