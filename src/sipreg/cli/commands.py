"""The commands and their options. Each imports its work when it runs, so that help comes at once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sipreg.cli.options import (
    TIME_UNITS,
    Bounds,
    NamedPeriod,
    WordOrNumber,
    is_raster,
    names_folder,
    reading_options,
)

_MODEL_OPTIONS = {"sip": ("regularity", "scaling"), "matern": ("nu", "length_scale", "amplitude", "mean_std")}
_TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True)
_TABLE_OR_FOLDER = click.Path(exists=True, allow_dash=True)
_SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Work on a folder with this Dask cluster.")
_OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)


def _column_option(name: str, help: str) -> Callable[[Callable[..., None]], Any]:
    return click.option(name, metavar="COLUMN", help=help)


def _is_folder(table: str | None) -> bool:
    return table is not None and Path(table).is_dir()


def _check_scheduler(scheduler: str | None, table: str | None) -> None:
    if scheduler and not _is_folder(table):
        raise click.UsageError("--scheduler goes with a folder of Parquet files.")


def _open_device(_context: click.Context, _option: click.Parameter, name: str) -> str:
    if name != "cpu":
        from sipreg.cli.wording import reworded
        from sipreg.linalg import open_device

        with reworded():
            open_device(name)
    return name


_DEVICE = click.option(
    "--device",
    metavar="cpu|cuda|cuda:N",
    default="cpu",
    show_default=True,
    callback=_open_device,
    help="Where the equations are solved. A GPU needs the gpu extra.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="sipreg")
def sipreg() -> None:
    """Regression with honest error bars and nothing to tune.

    \b
      sipreg fit data.csv --target load -o load.sipreg --plot load.png
      sipreg predict load.sipreg new.csv
    """


@sipreg.command(short_help="Fit a model to a table and say how well it predicts.")
@click.argument("data", type=_TABLE_OR_FOLDER)
@click.option(
    "-t",
    "--target",
    "targets",
    metavar="A,B",
    multiple=True,
    required=True,
    help="The column or columns to predict.",
)
@click.option("-o", "--output", type=_OUTPUT, help="Save the model, for `sipreg predict`.")
@click.option("--plot", type=_OUTPUT, help="Draw the fit, as .png, .svg or .pdf.")
@click.option("--features", metavar="A,B", multiple=True, help="The columns to use.  [default: all others]")
@click.option("--exclude", metavar="A,B", multiple=True, help="Columns not to use.")
@click.option(
    "--categorical", metavar="A,B", multiple=True, help="Columns of codes, to be taken as categories."
)
@click.option("--coordinates", metavar="LON,LAT", help="The columns of longitude and latitude, in degrees.")
@click.option(
    "--period",
    "periods",
    type=NamedPeriod(),
    multiple=True,
    help="Add a season: year, month, week, day, ..., or a length in the feature's unit. Repeat it for several.",
)
@click.option("--positive", is_flag=True, help="Keep predictions and bands above 0.")
@click.option("--bounds", type=Bounds(), help="Keep them between these. Either end can be left out.")
@_column_option("--weight", "Each row's relative precision.")
@_column_option("--noise-std", "Each row's known error, as a standard deviation.")
@_column_option("--group", "Check the fit by leaving out together the rows that share this label.")
@click.option(
    "--model",
    type=click.Choice(list(_MODEL_OPTIONS)),
    default="sip",
    help="A scale-invariant process, the default, or a Matérn Gaussian process.",
)
@click.option(
    "--regularity",
    type=WordOrNumber("auto"),
    help="Smoothness: 0.5 joins the dots, 1.5 is the cubic spline.",
)
@click.option(
    "--scaling",
    type=click.Choice(["auto", "range", "none"]),
    help="Use none when the features share a unit, as on a map.",
)
@click.option("--nu", type=WordOrNumber("auto", "inf"), help="Matérn: smoothness.")
@click.option("--length-scale", type=WordOrNumber("auto", "shared"), help="Matérn: in the features' units.")
@click.option("--amplitude", type=WordOrNumber("auto"), help="Matérn: the process's standard deviation.")
@click.option("--mean-std", type=WordOrNumber("auto"), help="Matérn: that of the constant level.")
@click.option(
    "--noise",
    type=WordOrNumber("auto", "constant", "varying", "robust"),
    default="auto",
    help="robust discounts outliers. A number is a known standard deviation; 0 interpolates.",
)
@click.option(
    "--solver",
    type=click.Choice(["auto", "dense", "filter", "vecchia", "lowrank"]),
    default="auto",
    help="How the equations are solved.",
)
@_SCHEDULER
@_DEVICE
@reading_options
def fit(model: str, noise: str | float, solver: str, positive: bool, bounds: object, **options: Any) -> None:
    """Fit a model to the table DATA and say how well it predicts.

    DATA is CSV or other delimited text, a workbook or Parquet, a folder of Parquet files, or - for standard input.
    """
    _check_scheduler(options["scheduler"], options["data"])
    if options["weight"] and options["noise_std"]:
        raise click.UsageError("Give --weight or --noise-std, not both.")
    if options["noise_std"] and not isinstance(noise, str):
        raise click.UsageError("Give a number for --noise or a column for --noise-std, not both.")
    if options["output"] == Path("-"):
        raise click.UsageError("The model cannot go to standard output; give --output a file's name.")
    if positive and bounds:
        raise click.UsageError("Give --positive or --bounds, not both.")
    parameters: dict[str, Any] = {
        "bounds": "positive" if positive else bounds,
        "device": options.pop("device"),
    }
    for owner, names in _MODEL_OPTIONS.items():
        for name in names:
            if (value := options.pop(name)) is not None:
                if owner != model:
                    raise click.UsageError(f"--{name.replace('_', '-')} goes with --model {owner}.")
                parameters[name] = float(value) if value == "inf" else value
    from sipreg import MaternRegressor, SIPRegressor
    from sipreg.cli.fit import run_fit

    estimator = MaternRegressor if model == "matern" else SIPRegressor
    run_fit(estimator(noise=noise, solver=solver, **parameters), **options)


@sipreg.command(short_help="Predict, with error bars, at a table's rows or on a grid.")
@click.argument("model_path", metavar="MODEL", type=click.Path(exists=True, dir_okay=False))
@click.argument("queries", type=_TABLE_OR_FOLDER, required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, writable=True),  # As text, which keeps a final slash.
    default="-",
    help="The CSV file, or .tif for a raster. For a folder of queries, NAME/ or NAME.parquet is a new folder "
    "of Parquet files.  [default: standard output]",
)
@click.option(
    "--grid",
    metavar="N|NAME|NAME=FROM:TO[:N]|NAME=VALUE",
    multiple=True,
    is_flag=False,
    flag_value="100",
    help="In place of QUERIES: N points across each feature, or one feature's range, value or levels. "
    "Repeat it to combine these.",
)
@click.option("--level", type=WordOrNumber(), default=0.95, show_default=True, help="The band's probability.")
@click.option("--function", is_flag=True, help="Give the spread of the function, not of a new observation.")
@click.option("--above", type=WordOrNumber(), help="Add p_above, the chance of exceeding this value.")
@click.option(
    "--slope",
    "slopes",
    metavar="FEATURE",
    multiple=True,
    help="Add the slope along this feature, with its std and band. Repeat it for several.",
)
@click.option(
    "--per", type=click.Choice(TIME_UNITS), help="The time unit of a slope along a date.  [default: day]"
)
@click.option("--part", type=click.Choice(["trend", "season"]), help="Give only this part of the function.")
@_column_option("--noise-std", "Each new observation's known error, as a standard deviation.")
@click.option("--crs", metavar="EPSG", help="A raster's reference system, such as 28992.")
@_column_option("--average-by", "Give the function's average over the rows that share each label.")
@_column_option("--weight", "Each row's size in those averages.")
@_SCHEDULER
@_DEVICE
@reading_options
def predict(output: str, **options: Any) -> None:
    """Predict from a saved MODEL at the rows of the table QUERIES, or on a grid.

    Writes CSV: the input columns, then mean, std, lower, upper and outside, which marks the rows
    beyond the data. With --grid and -o map.tif it writes a GeoTIFF.
    """
    if (options["queries"] is None) == (not options["grid"]):
        raise click.UsageError("Give either a table of queries or --grid.")
    _check_scheduler(options["scheduler"], options["queries"])
    options |= {"output": Path(output), "to_folder": names_folder(output)}
    if options["to_folder"] and not _is_folder(options["queries"]):
        raise click.UsageError(f"Only a folder of queries can go to {output}; name a file that ends in .csv.")
    if options["average_by"] and _is_folder(options["queries"]):
        raise click.UsageError("--average-by does not go with a folder.")
    if options["noise_std"] and (options["grid"] or options["function"]):
        raise click.UsageError("--noise-std goes with neither --grid nor --function.")
    if options["noise_std"] and (options["part"] or options["average_by"]):
        raise click.UsageError("--noise-std goes with neither --part nor --average-by, which have no noise.")
    if is_raster(options["output"]) and not options["grid"]:
        raise click.UsageError("A raster needs --grid in place of a table of queries.")
    if options["crs"] and not is_raster(options["output"]):
        raise click.UsageError("--crs goes with a raster, as in -o map.tif.")
    if options["average_by"] and (options["grid"] or options["slopes"]):
        raise click.UsageError("--average-by goes with neither --grid nor --slope.")
    if options["weight"] and not options["average_by"]:
        raise click.UsageError("--weight goes with --average-by.")
    if not 0 < options["level"] < 1:
        raise click.BadParameter("it must lie between 0 and 1, as 0.95 does.", param_hint="'--level'")
    from sipreg.cli.predict import run_predict

    run_predict(**options)


@sipreg.command(short_help="Suggest the next experiments from a table of those so far.")
@click.argument("data", type=_TABLE)
@click.option(
    "-t", "--target", metavar="COLUMN", required=True, help="The result. Where empty, a run is pending."
)
@click.option("--maximize/--minimize", default=None, help="Which way is better.  [required]")
@click.option(
    "-n", "--count", type=click.IntRange(1, 1000), default=1, show_default=True, help="How many to suggest."
)
@click.option(
    "--range",
    "ranges",
    metavar="NAME=FROM:TO[:STEP][:log]|NAME=A,B",
    multiple=True,
    help="A setting's allowed values.  [default: those spanned by the table]",
)
@click.option("--fix", metavar="NAME=VALUE", multiple=True, help="Hold a setting at a value.")
@click.option(
    "--constraint",
    "constraints",
    metavar="'A + 2*B <= 10'",
    multiple=True,
    help="A limit on settings, or on a measured column.",
)
@click.option("--candidates", type=_TABLE, help="Choose only among the rows of this table.")
@click.option(
    "--features", metavar="A,B", multiple=True, help="The settings' columns.  [default: all others]"
)
@click.option("--exclude", metavar="A,B", multiple=True, help="Columns that are not settings.")
@click.option(
    "--measured", metavar="A,B", multiple=True, help="Columns that are results, for use in --constraint."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Another gives other suggestions.")
@click.option("-o", "--output", type=_OUTPUT, default="-", help="The CSV file.  [default: standard output]")
@click.option("--plot", type=_OUTPUT, help="Draw the progress and the fitted landscape.")
@reading_options
def suggest(**options: Any) -> None:
    """Suggest the next experiments from the table DATA of those so far, which is never changed.

    Writes CSV: the settings, then the predicted result's mean, std, lower and upper. Write "failed" as the
    result of a run that gave none.
    """
    if options["maximize"] is None:
        raise click.UsageError("Say which way is better: give --maximize or --minimize.")
    from sipreg.cli.suggest import run_suggest

    run_suggest(**options)
