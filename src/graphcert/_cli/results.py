"""TRANSITION"""
# mypy: ignore-errors

from graphcert._cli.output import note
from graphcert._cli.showing import _document, _print
from graphcert._report.notes import run_cautions
from graphcert._results.evaluation import Evaluation


def print_run(run, budgets, balanced=False):
    _print(Evaluation([run]), budgets, balanced)


def run_document(run, budgets):
    return _document(Evaluation([run]), budgets, False)


def print_cautions(run):
    for caution in run_cautions(run):
        note(f"Note: {caution}")
