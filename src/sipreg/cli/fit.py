"""`sipreg fit`: fit a model to a table, report on it, and save it and its plot."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sipreg import ProcessRegressor, progress
from sipreg.cli.declarations import Period, declared_parameters
from sipreg.cli.folders import opened_folder
from sipreg.cli.outputs import check_outputs, check_picture_name, write_picture
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.terminal import count, listing, show
from sipreg.cli.training import TrainingSet, choose_training_set
from sipreg.cli.wording import in_options, reworded
from sipreg.tables import ReadOptions, Table, read_table
from sipreg.tables.features import feature_names

_ROWS_THAT_TAKE_A_WHILE = 2500
_MOST_OUTLIERS_LISTED = 100


def run_fit(
    model: ProcessRegressor,
    *,
    data: str,
    targets: Sequence[str],
    output: Path | None,
    plot: Path | None,
    features: Sequence[str],
    exclude: Sequence[str],
    categorical: Sequence[str],
    coordinates: str | None,
    periods: Sequence[Period],
    weight: str | None,
    noise_std: str | None,
    group: str | None,
    scheduler: str | None,
    reading: ReadOptions,
) -> None:
    check_outputs([output, plot], inputs=[data])
    if plot:
        check_picture_name(plot)
    roles = {"weight": weight, "noise_std": noise_std, "group": group}
    named = {role: name for role, name in roles.items() if name is not None}
    with opened_folder(data, reading, scheduler) as folder:
        with showing_progress():
            progress.report("reading")
            expected = [*targets, *named.values()]
            table = folder.head() if folder else read_table(data, reading, expected)
            training = choose_training_set(table, targets, named, features, exclude, categorical)
        model.set_params(**declared_parameters(training, categorical, coordinates, periods))

        with showing_progress(at_once=len(table) >= _ROWS_THAT_TAKE_A_WHILE):
            with _stopping_at_once(), reworded(training.table):
                if folder:
                    notes = [*training.notes, *folder.fit(model, training)]
                else:
                    notes = [*training.notes, *training.row_notes]
                    _fit(model, training)
                progress.report("checking the fit")
                summary = model.summary(groups=training.roles.get("group"))
            if output:
                model.save(output)
    report = [in_options(summary), "", *_columns_used(model), *notes, *_outliers(model, training.table)]
    show("\n".join(report))
    if output:
        show(f"Saved the model to {output}.")
    if plot:
        with showing_progress():
            _draw(model, training, plot)
        show(f"Saved the plot to {plot}.")


@contextmanager
def _stopping_at_once() -> Iterator[None]:
    """Let Ctrl-C end the process, where Python would wait for LAPACK. Nothing may be written meanwhile."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _fit(model: ProcessRegressor, training: TrainingSet) -> None:
    roles, targets = training.roles, training.targets
    y = targets if targets.width > 1 else targets.to_series()
    model.fit(training.features, y, roles.get("weight"), noise_std=roles.get("noise_std"))


def _columns_used(model: ProcessRegressor) -> Iterator[str]:
    yield f"Fitted on {', '.join(feature_names(model))}."
    for name, levels in model.categories_.items():
        yield f"'{name}' is a category of {count(len(levels), 'level')}: {listing(levels, 10)}"


def _outliers(model: ProcessRegressor, table: Table) -> Iterator[str]:
    for single in model.estimators_:
        if single.outliers_.any() and len(lines := table.lines.filter(single.outliers_)):
            places = f"{table.row_word}{'s' * (len(lines) > 1)} {listing(lines, _MOST_OUTLIERS_LISTED)}"
            yield f"Discounted {count(len(lines), 'outlier')} in '{single.target_name_}' ({places})."


def _draw(model: ProcessRegressor, training: TrainingSet, path: Path) -> None:
    progress.report("drawing")
    from sipreg.plots import plot_fit  # Matplotlib takes a while to import.

    write_picture(path, plot_fit(model, groups=training.roles.get("group")))
