"""What the searches may spend. Each figure trades time against the risk of a missed minimum."""

# Multiplications for one step from all starts of a kind, neighbours of S, finalists of LTS or MCD.
START_WORK, NEIGHBOUR_WORK, FINALIST_WORK = 2.5e8, 3e8, 4e7
FINALISTS = 10  # The starts that are run to convergence.

# With dummies or up to so many columns, LTS has minima far apart that a sample ranks wrongly.
# So more go on, and from several samples.
NARROW_COLUMNS, MANY_FINALISTS, CELLS = 6, 40, 4

# Few rows make a search cheap, and the best minimum's basin narrow, so it gets more of everything.
FEW_ROWS = 150
LEAST_STARTS, MOST_STARTS, MOST_STARTS_FEW_ROWS, TABU_RUNS = 100, 500, 2000, 60

FIRST_SAMPLE_ROWS, SAMPLE_GROWTH = 400, 7  # Starts run on a sample, and their minima on larger.
BAND_ROWS = 1_500  # Beyond it, concentration steps touch only the rows near the subset's edge.
SCREEN_PRODUCTS = 250_000  # A larger table leaves the cache, and a descent a start is as fast.

# LMS. Up to STRIP_ROWS it relies on swaps, and beyond on local searches from the best strips.
STRIP_ROWS, SMALL_STRIP_STARTS, MOST_STRIP_STARTS, MOST_MOVES = 90, 3000, 2000, 2000
SWAP_WORK, SMALL_SWAP_WORK = 1e4, 3e7  # The first is for each row, within the next limits.
SWAP_ROWS = 100, 100_000  # With more, a swap gains under a millionth.
MOVE_WORK, BLUR_WORK = 1e7, 3e7  # For the random moves of one strip, and for each blurred descent.
BLURRED_ROWS = 5000  # Fewer rows have narrower basins, so this over n exact fits are descended.
EDGE_FITS_FROM = 10_000  # With more rows, a strip is fitted to those near its edge.
RANKING_ROWS = 1000  # The sample on which its starts are ranked.
MOST_SUBSETS = 300_000  # Up to this many sets of p + 1 rows, all are tried.
