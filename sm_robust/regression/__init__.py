"""Linear regression as statsmodels users meet it: the model, its results and their tables."""
