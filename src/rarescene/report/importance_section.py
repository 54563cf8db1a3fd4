"""The section of a report that shows the importance of the variables."""

from collections.abc import Sequence
from dataclasses import dataclass

from rarescene.evaluation.importance import Drop, Importance, VariableImportance
from rarescene.formatting import listed

_MOST_BARS = 20
_MOST_COLUMNS, _FROM_OVERALL = 11, 6  # of the table of classes
_MOST_NAMED = 3


@dataclass(frozen=True)
class ImportanceSection:
    """What the template importance.html shows."""

    sentence: str
    leading: list[VariableImportance]
    others: list[VariableImportance]
    low: float  # the ends of the bars' axis
    high: float
    classes: list[str]  # the rows of the table of classes
    columns: list[VariableImportance]
    deepest: float  # the drop that gets the full colour in that table

    def position(self, drop: float) -> float:
        """Where a drop lies along the bars' axis, from 0 to 100."""
        return round(100 * min(max((drop - self.low) / (self.high - self.low), 0), 1), 1)

    def depth(self, cell: Drop) -> float:
        """The strength of a cell's colour, from 0 to 1."""
        return round(min(max(cell.drop / self.deepest, 0), 1), 2)


def lay_out_importance(importance: Importance, order: Sequence[str]) -> ImportanceSection:
    """Lay out the bars and the table of classes, whose rows are in this `order`."""
    ranking = importance.ranking
    ends = [end for each in ranking for end in each.interval or (each.drop,)]
    classes = [name for name in order if name in ranking[0].classes]
    columns = _columns(ranking, classes)
    cells = [each.classes[name].drop for each in columns for name in classes]
    return ImportanceSection(
        describe_importance(importance),
        leading=ranking[:_MOST_BARS],
        others=ranking[_MOST_BARS:],
        low=min(*ends, 0),
        high=max(*ends, 0.01),
        classes=classes,
        columns=columns,
        deepest=max([*cells, 0.05]),
    )


def describe_importance(importance: Importance) -> str:
    """Name the variables that matter most."""
    clear = [each for each in importance.ranking if each.significant][:_MOST_NAMED]
    if not clear:
        return "These labels do not show that any one variable helps the model."
    return f"The model relies most on {listed(each.name for each in clear)}."


def by_importance(importance: Importance) -> list[str]:
    """The variables' names, the most important first. The best of a correlated set stands for
    the set, and the others count for what they do alone."""
    drops: dict[str, float] = {}
    for each in importance.ranking:
        drops |= each.alone | {each.variables[0]: each.drop}
    return sorted(drops, key=lambda name: -drops[name])


def _columns(ranking: list[VariableImportance], classes: Sequence[str]) -> list[VariableImportance]:
    """The best variables overall, and then the best of each class, rare classes first: a variable
    that decides one class of many ranks low overall."""
    places = range(len(ranking))
    best = [max(places, key=lambda at: ranking[at].classes[name].drop) for name in classes[::-1]]
    chosen = list(dict.fromkeys([*places[:_FROM_OVERALL], *best, *places]))[:_MOST_COLUMNS]
    return [ranking[at] for at in sorted(chosen)]
