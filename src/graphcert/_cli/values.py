"""Whether a command is about classes, a real value or several tasks."""

from typing import TYPE_CHECKING, Any, Literal

from graphcert._errors import GraphCertError

if TYPE_CHECKING:
    from graphcert import Dataset

Answers = Literal["class", "value", "tasks"]


def answers_of(task: str | None, model: Any) -> Answers:
    """As far as --task and the model tell."""
    from graphcert.models._model import Model

    columns = model.columns() if isinstance(model, Model) else None
    if columns and task != "class":
        return "value" if len(columns) == 1 and columns[0].name is None else "tasks"
    is_of_values = task is None and isinstance(model, Model) and vars(model).get("task") == "value"
    return "value" if task == "value" or is_of_values else "class"


def answers_for(answers: Answers, dataset: "Dataset", named: bool, untrained: bool) -> Answers:
    """Several targets are tasks if --targets `named` them, or there is nothing else to learn."""
    has_y = any(graph.y is not None and not isinstance(graph.y, tuple) for graph in dataset)
    several = len(dataset.tasks) > 1 and (named or (untrained and not has_y))
    return "tasks" if several else answers


def with_targets_alone(dataset: "Dataset") -> "Dataset":
    """Any class that the graphs have beside them is left out."""
    if not dataset.classes:
        return dataset
    graphs = [graph._with_y(None, None) for graph in dataset]
    return dataset._in_place_of(range(len(dataset)), graphs)


def are_all_yes_or_no(dataset: "Dataset", answers: Answers) -> bool:
    """Then a built-in learns classes, and their scores are certified."""
    from graphcert._graphs.target_values import two_classes

    if answers == "value":
        return bool(two_classes(dataset.classes))
    return all(two_classes({g.targets.get(name) for g in dataset}) for name in dataset.tasks)


def refuse_values(command: str) -> GraphCertError:
    return GraphCertError(
        f"{command} works on one class for each answer, and not on values or several tasks. "
        "`graphcert certify` bounds those. Or take one target of classes, with --targets NAME."
    )
