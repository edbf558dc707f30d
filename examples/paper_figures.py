"""Redraw Figures 6, 9, 10 and 11 of Wieler (2022) as figure6.png and so on.

The paper prints no data, so those of Figures 6, 9 and 11 are made to its description. Figure 10 needs the
Olympic marathon table, with columns year and pace:  python examples/paper_figures.py [marathon.csv]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, RationalQuadratic, WhiteKernel

from sipreg import SIPRegressor
from sipreg.plots import plot_curve


def draw(number, x, y, regularities, noise="constant", kernel=None, paths=0):
    """One panel for each regularity, and one for a tuned Gaussian process if a kernel is given."""
    panels = len(regularities) + (kernel is not None)
    figure = Figure(figsize=(6.5 * min(panels, 2), 4 * -(-panels // 2)), layout="constrained")
    axes = np.ravel(figure.subplots(-(-panels // 2), min(panels, 2), sharex=True, sharey=True))
    for ax, regularity in zip(axes, regularities, strict=False):
        plot_curve(SIPRegressor(regularity, "range", noise).fit(x[:, None], y), ax, paths=paths)
        ax.set_title(f"Scale-invariant process, η = {regularity}", pad=36)
    if kernel is not None:
        draw_gaussian_process(axes[-1], x, y, kernel, noise)
    figure.savefig(f"figure{number}.png")
    print(f"Drew figure{number}.png")


def draw_gaussian_process(ax, x, y, kernel, noise):
    white = WhiteKernel(0.1) if noise == "constant" else WhiteKernel(noise**2 / y.var(), "fixed")
    process = GaussianProcessRegressor(ConstantKernel() * kernel + white, normalize_y=True)
    grid = np.linspace(*ax.get_xlim(), 400)
    process.fit(x[:, None] / x.std(), y)
    mean, std = process.predict(grid[:, None] / x.std(), return_std=True)
    ax.fill_between(grid, mean - 1.96 * std, mean + 1.96 * std, color="0.88")
    ax.plot(grid, mean, color="0.2")
    ax.plot(x, y, ".", color="black")
    ax.set_title(f"Gaussian process, {type(kernel).__name__} kernel")


random = np.random.default_rng(0)

x = np.array([0.0, 0.7, 1.1, 2.6, 3.1, 4.4, 5.0, 6.0])
draw(6, x, np.array([0.2, 0.9, 0.7, -0.4, -0.1, 1.1, 0.8, 1.0]), [1.5], noise=0, paths=5)

x = random.uniform(0, 10, 60)
higdon = np.sin(np.pi * x / 5) + np.cos(4 * np.pi * x / 5) / 5
draw(9, x, higdon + random.normal(0, 0.08, 60), [0.5, 1.5, 2.5], noise=0.08, kernel=Matern(nu=1.5))

if len(sys.argv) > 1:
    year, pace = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
    draw(10, year, pace, [1.01], kernel=Matern(nu=1.5))

x = random.normal(0, 0.5, 50)
draw(11, x, np.sign(x) + random.normal(0, 0.08, 50), [1.01], kernel=RationalQuadratic())
