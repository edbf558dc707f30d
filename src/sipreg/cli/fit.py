"""`sipreg fit`: fit a model to a table, report on it, and save it and its plot."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sipreg import ProcessRegressor, progress
from sipreg.cli.outputs import check_outputs, check_picture_name
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.terminal import show
from sipreg.cli.training import TrainingSet, choose_training_set
from sipreg.errors import RowError
from sipreg.files import replacing
from sipreg.tables import ReadOptions, read_table

_ROWS_THAT_TAKE_A_WHILE = 2500


def run_fit(
    model: ProcessRegressor,
    *,
    data: str,
    target: str,
    output: Path | None,
    plot: Path | None,
    features: Sequence[str],
    exclude: Sequence[str],
    weight: str | None,
    noise_std: str | None,
    group: str | None,
    reading: ReadOptions,
) -> None:
    check_outputs([output, plot], inputs=[data])
    if plot:
        check_picture_name(plot)
    roles = {"target": target, "weight": weight, "noise_std": noise_std, "group": group}
    named = {role: name for role, name in roles.items() if name is not None}
    with showing_progress():
        progress.report("reading")
        table = read_table(data, reading, expected=[*named.values()])
        training = choose_training_set(table, named, features, exclude)
    with showing_progress(at_once=len(table) >= _ROWS_THAT_TAKE_A_WHILE):
        with _stopping_at_once():
            _fit(model, training)
            progress.report("checking the fit")
            summary = model.summary(groups=training.roles.get("group"))
        if output:
            model.save(output)
    show("\n".join([summary, "", f"Fitted on {', '.join(training.features.columns)}.", *training.notes]))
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
    roles, table = training.roles, training.table
    try:
        model.fit(training.features, roles["target"], roles.get("weight"), noise_std=roles.get("noise_std"))
    except RowError as error:
        message = error.describe(table.lines[error.rows].to_list())
        raise ValueError(
            f"{table.source}: {message} (The numbers are the file's {table.row_word}s.)"
        ) from error
    model.date_features_ = training.date_features


def _draw(model: ProcessRegressor, training: TrainingSet, path: Path) -> None:
    progress.report("drawing")
    from sipreg.plots import plot_fit  # Matplotlib takes a while to import.

    figure = plot_fit(model, groups=training.roles.get("group"))
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
