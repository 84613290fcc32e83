value_of <- function(value) {
  force(value)
  function() value
}

time_loop <- function(code, x) {
  f <- eval(parse(text = code))
  samples <- asplit(x, 1)
  list(seconds = min(replicate(2, system.time(for (v in samples) f(c(v)))[["elapsed"]])))
}

time_groups <- function(table) {
  data <- setNames(as.data.frame(table), c("y", "x1", "x2", "group"))
  fit <- function(rows) try(robustbase::lmrob(y ~ x1 + x2, rows), silent = TRUE)
  list(seconds = min(replicate(2, system.time(lapply(split(data, data$group), fit))[["elapsed"]])))
}

l1_peer <- function(x, y, method) {
  fit <- quantreg::rq.fit(x, y, method = method)
  function() sum(abs(y - x %*% fit$coefficients))
}

glm_peer <- function(x, y, leverage) {
  robustbase::glmrob(y ~ x[, -1], family = if (max(y) > 1) poisson else binomial, weights.on.x = leverage)
  function() NA
}

# Each peer fits, and returns a function that gives its objective on the scale of ours.
peers <- list(
  lmrob.fit = function(x, y) {
    fit <- robustbase::lmrob.fit(x, y, robustbase::lmrob.control())
    start <- if (is.null(fit$init.S)) fit else fit$init.S
    function() robustbase::lmrob.S(x, drop(y - x %*% coef(start)), fit$control, only.scale = TRUE)
  },
  lmrob = function(x, y) {
    value_of(robustbase::lmrob(y ~ x - 1)$scale)
  },
  rlm = function(x, y) {
    MASS::rlm(x, y)
    function() NA
  },
  ltsReg = function(x, y) {
    fit <- robustbase::ltsReg(x[, -1], y, mcd = FALSE)
    function() sum(sort((y - x %*% fit$raw.coefficients)^2)[1:fit$quan])
  },
  lqs = function(x, y) {
    fit <- MASS::lqs(x[, -1], y, method = "lqs")
    function() sort(resid(fit)^2)[(nrow(x) + ncol(x) + 1) %/% 2]
  },
  rq.br = function(x, y) if (nrow(x) <= 20000) l1_peer(x, y, "br") else stop("too slow"),
  rq.fn = function(x, y) l1_peer(x, y, "fn"),
  rq.pfn = function(x, y) l1_peer(x, y, "pfn"),
  rq.ppro = function(x, y) {
    quantreg::rq(y ~ x[, -1], tau = 1:9 / 10, method = "ppro")
    function() NA
  },
  glmrob = function(x, y) glm_peer(x, y, "none"),
  glmrob.covMcd = function(x, y) glm_peer(x, y, "covMcd"),
  Qn = function(x, y) value_of(robustbase::Qn(x)),
  Sn = function(x, y) value_of(robustbase::Sn(x)),
  covMcd = function(x, y) {
    fit <- robustbase::covMcd(x)
    function() fit$crit
  },
  CovMrcd = function(x, y) {
    rrcov::CovMrcd(x)
    function() NA
  },
  PcaHubert = function(x, y) {
    rrcov::PcaHubert(x, k = 3)
    function() NA
  },
  CovMve = function(x, y) {
    fit <- rrcov::CovMve(x)
    function() covering_log_det(x, fit@raw.center, fit@raw.cov, fit@quan)
  },
  CovSest = function(x, y) {
    fit <- rrcov::CovSest(x)
    function() s_log_det(x, fit@center, fit@cov, bisquare_rho(fit@cc), 0.5)
  }
)

# The best of at least three runs, or of fewer that take ten seconds.
time_peer <- function(name, x, y, seconds) {
  times <- numeric()
  while (sum(times) < seconds || (length(times) < 3 && sum(times) < 10)) {
    began <- Sys.time()
    objective <- peers[[name]](x, y)
    times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  }
  list(seconds = min(times), objective = objective())
}

best_of_ten_seeds <- function(name, x, y) {
  list(objective = min(sapply(1:10, function(seed) {
    set.seed(seed)
    peers[[name]](x, y)()
  })))
}

time_feols <- function(formula, data, seconds) {
  data <- transform(as.data.frame(data), firm = as.integer(firm), year = as.integer(year))
  peers$feols <<- function(...) {
    fixest::se(fixest::feols(as.formula(formula), data, cluster = ~firm, nthreads = 1, notes = FALSE))
    function() NA
  }
  time_peer("feols", NULL, NULL, seconds)
}
