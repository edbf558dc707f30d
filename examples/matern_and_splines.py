"""Sala's worked example of a Matérn process and its link to splines, drawn to matern_and_splines.png."""

import numpy as np
from matplotlib.figure import Figure

from sipreg import MaternRegressor, SIPRegressor
from sipreg.plots import plot_autocovariance, plot_spectral_density

X = np.array([[-1.1], [0], [1], [1.5], [2], [2.5]])
y = np.array([2.2, 1.9, 1.1, 1.75, 2, 2.2])
grid = np.linspace(-2, 4, 481)[:, None]
model = MaternRegressor(nu=1.5, length_scale=5, amplitude=3, mean_std=2, noise=4e-4)

figure = Figure(figsize=(14, 8), layout="constrained")
(covariance_ax, spectrum_ax, prior_ax), (posterior_ax, slope_ax, third_ax) = figure.subplots(2, 3)


def draw(ax, title, distribution):
    ax.fill_between(grid[:, 0], *distribution.interval(0.95), color="#dfeaf5")
    ax.plot(grid, distribution.sample(2, random_state=0), color="#d9730d", linewidth=0.7)
    ax.plot(grid, distribution.mean, color="#14508c")
    ax.set_title(title)


plot_autocovariance(model, covariance_ax).set_title("Autocovariance")
plot_spectral_density(model, spectrum_ax).set_title("Spectrum: 935.3 / (25ω² + 3)²")
draw(prior_ax, "Prior: mean, 95% band and two realisations", model.posterior(grid))

model.fit(X, y)
draw(posterior_ax, "Posterior", model.posterior(grid))
draw(slope_ax, "Posterior of the slope", model.posterior(grid, derivative=1))
for ax in (prior_ax, posterior_ax):
    ax.plot(X, y, "o", color="black")

# A cubic spline's third derivative is piecewise constant. With a long length scale, the Matérn mean's nearly is.
spline = SIPRegressor(regularity=1.5, noise=0).fit(X, y).to_scipy()
third_ax.plot(grid, model.predict(grid, derivative=3), color="#14508c", label="Matérn mean")
third_ax.plot(grid, spline(grid, 3), "--", color="#d9730d", label="natural cubic spline")
third_ax.set_title("Third derivative")
third_ax.legend()
figure.savefig("matern_and_splines.png")

print(model.summary(), end="\n\n")
queries = [[-2], [0.5], [1.25], [4]]
f = model.posterior(queries)
for (x,), mean, std in zip(queries, f.mean, f.std, strict=True):
    print(f"f({x}) = {mean:.6f} ± {std:.6f}")
