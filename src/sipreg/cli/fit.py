"""`sipreg fit`: fit a model to a table, report on it, and save it and its plot."""

from collections.abc import Sequence
from pathlib import Path

from sipreg import SIPRegressor, progress
from sipreg.cli.outputs import check_outputs, check_picture_name
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.terminal import show
from sipreg.cli.training import TrainingSet, choose_training_set
from sipreg.errors import RowError
from sipreg.files import replacing
from sipreg.tables import ReadOptions, read_table


def run_fit(
    model: SIPRegressor,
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
        _fit(model, training)
        if output:
            model.save(output)
        progress.report("checking the fit")
        summary = model.summary(groups=training.roles.get("group"))
    show("\n".join([summary, "", f"Fitted on {', '.join(training.features.columns)}.", *training.notes]))
    if output:
        show(f"Saved the model to {output}.")
    if plot:
        with showing_progress():
            _draw(model, training, plot)
        show(f"Saved the plot to {plot}.")


def _fit(model: SIPRegressor, training: TrainingSet) -> None:
    roles, table = training.roles, training.table
    try:
        model.fit(training.features, roles["target"], roles.get("weight"), noise_std=roles.get("noise_std"))
    except RowError as error:
        message = error.describe(table.lines[error.rows].to_list())
        raise ValueError(
            f"{table.source}: {message} (The numbers are the file's {table.row_word}s.)"
        ) from error
    model.date_features_ = training.date_features


def _draw(model: SIPRegressor, training: TrainingSet, path: Path) -> None:
    progress.report("drawing")
    from sipreg.plots import plot_fit  # Matplotlib takes a while to import.

    figure = plot_fit(model, groups=training.roles.get("group"))
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
