"""Fit noisy points with a gap in them, print what was found, and draw the bands to quickstart.png."""

import numpy as np

from sipreg import SIPRegressor
from sipreg.plots import plot_fit

random = np.random.default_rng(1)
hours = np.append(random.uniform(0, 5.5, 40), random.uniform(7.5, 10, 20))
temperature = 20 + 0.4 * hours + 3 * np.sin(1.2 * hours) + random.normal(0, 0.5, len(hours))

model = SIPRegressor().fit(hours[:, None], temperature)
print(model.summary())

lower, upper = model.predictive([[6.5]]).interval(0.95)
print(f"\nA new reading at hour 6.5 lies between {lower[0]:.1f} and {upper[0]:.1f}, with 95% probability.")

plot_fit(model).savefig("quickstart.png")
print("The fit and its bands are in quickstart.png.")
