"""How the command behaves as a program: start-up, outputs, interruptions and progress."""

import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sipreg import SIPRegressor


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_help_imports_no_numerics():
    script = (
        "import sys; from sipreg.cli import main\n"
        "for command in [], ['fit'], ['predict']: assert main([*command, '--help']) == 0\n"
        "assert not {'numpy', 'scipy', 'sklearn', 'polars', 'matplotlib'} & set(sys.modules)"
    )
    assert "--target" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_closed_pipe_is_quiet(model):
    command = [sys.executable, "-m", "sipreg", "predict", "m.sipreg", "--grid", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"speed,angle,mean")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_does_not_wait_for_a_fit(run, data, monkeypatch):
    handlers = []
    monkeypatch.setattr(
        SIPRegressor, "summary", lambda *_, **__: handlers.append(signal.getsignal(signal.SIGINT)) or ""
    )
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    run("fit data.csv -t load")
    assert [*handlers, signal.signal(signal.SIGINT, original)] == [signal.SIG_DFL, signal.default_int_handler]


def test_no_arguments_give_help(attempt):
    assert "Commands:" in attempt("").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.csv", "Missing option"),
        ("fit nothing.csv -t load", "'nothing.csv' does not exist"),
        ("fit data.csv -t load --scheduler tcp://127.0.0.1:1", "goes with a folder"),
        (
            "fit data.csv -t load --noise loud",
            "'loud' is not 'auto' or 'constant' or 'varying' or 'robust' or a number",
        ),
        ("fit data.csv -t load --encoding klingon", "not a text encoding"),
        ("fit data.csv -t load --weight speed --noise-std angle", "not both"),
        ("fitt", "No such command"),
    ],
)
def test_usage_errors_take_one_line(refusal, data, command, message):
    assert message in refusal(command)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.csv -t load -o ./data.csv", "is an input"),
        ("fit data.csv -t load -o link.csv", "is an input"),
        ("fit data.csv -t load -o a.png --plot a.png", "two outputs"),
        ("fit data.csv -t load -o nowhere/m", "there is no folder nowhere"),
        ("fit data.csv -t load --plot fit.txt", "must end in one of .png"),
        ("predict m.sipreg data.csv -o data.csv", "is an input"),
        ("predict m.sipreg data.csv -o m.sipreg", "is an input"),
    ],
)
def test_outputs_are_checked_before_any_work(refusal, model, monkeypatch, command, message):
    Path("link.csv").hardlink_to("data.csv")
    monkeypatch.setattr(SIPRegressor, "fit", raising(AssertionError))
    assert message in refusal(command)


def test_a_redirected_input_is_not_overwritten(refusal, data, monkeypatch):
    with Path("data.csv").open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        assert "is an input" in refusal("fit - -t load -o data.csv")


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (KeyboardInterrupt(), 130, ""),
        (MemoryError(), 1, "Error: out of memory"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "out.csv: No space left on device"),
    ],
)
def test_a_failed_write_leaves_the_old_file(attempt, model, monkeypatch, error, code, message):
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    monkeypatch.setattr(SIPRegressor, "outside", raising(error))
    result = attempt("predict m.sipreg data.csv -o out.csv")
    assert result.code == code
    assert result.err.strip().endswith(message) if message else not result.err.strip()
    assert Path("out.csv").read_text() == "old"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"), [(True, 0, True), (True, 3600, False), (False, 0, False)]
)
def test_progress_needs_a_terminal_and_long_work(run, model, monkeypatch, terminal, quiet_seconds, shown):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr("sipreg.cli.progress_bar.QUIET_SECONDS", quiet_seconds)
    err = run("predict m.sipreg data.csv -o out.csv").err
    assert "predicting   0%" in err if shown else err == ""
