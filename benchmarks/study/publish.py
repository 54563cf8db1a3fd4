"""The study's results as Markdown tables, and a figure for each question that has many sets."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from questions import QUESTIONS
from run import result_file

from rarescene.comparison.results import Comparison, RecipeResult

COLOURS = {"better": "#009e73", "noise": "#0072b2", "worse": "#8a8a8a", None: "#d55e00"}
MARKS = {"better": " ↑", "worse": " ↓"}
MOST_SETS_IN_FULL = 2
Results = dict[str, dict[str, RecipeResult]]  # set → recipe → its standing


def read(folder: Path, question: str) -> Results:
    results = {}
    for name in QUESTIONS[question].sets:
        if (file := result_file(folder, question, name)).exists():
            rows = Comparison.model_validate_json(file.read_bytes()).rankings[0].rows
            results[name] = {row.recipe: row for row in rows}
    return results


def verdict(row: RecipeResult) -> str | None:
    return row.difference and row.difference.verdict


def cell(row: RecipeResult, with_interval: bool) -> str:
    if row.rank is None:
        return "failed"
    interval = " ({:.1f} to {:.1f})".format(*(100 * end for end in row.interval))
    marks = MARKS.get(verdict(row), "") + " †" * (row.status != "ok")
    accuracy = f"{100 * row.balanced_accuracy:.1f}"
    if with_interval:
        return accuracy + interval + marks
    return f"{accuracy}{marks}, {100 * row.macro_f1:.1f}"


def gain(row: RecipeResult) -> str:
    if not (gap := row.difference):
        return ""
    text = "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in (gap.value, *gap.interval)))
    return text.replace("-", "−")


def table(recipes: list[str], results: Results) -> str:
    """A table of one set also has the differences. A wide one has macro F1, and leaves the
    intervals to a figure."""
    in_full = len(results) <= MOST_SETS_IN_FULL
    columns = {"Recipe": recipes}
    for name, found in results.items():
        columns[name] = [cell(found[recipe], in_full) for recipe in recipes]
    if len(results) == 1:
        columns["Points over the first"] = [gain(found[recipe]) for recipe in recipes]
    rows = [columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(recipes: list[str], results: Results, path: Path) -> None:
    figure = Figure((2.2 + 1.5 * len(results), 1 + 0.26 * len(recipes)), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (name, found) in zip(panels, results.items(), strict=True):
        axes.axvline(100 * found[recipes[0]].balanced_accuracy, color=COLOURS[None], linewidth=0.6)
        for place, row in enumerate(found[recipe] for recipe in recipes):
            if row.rank is not None:
                colour = COLOURS[verdict(row)]
                axes.hlines(place, *(100 * end for end in row.interval), color=colour)
                axes.plot(100 * row.balanced_accuracy, place, "o", color=colour, markersize=4)
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    names = [recipe.replace("`", "") for recipe in recipes]
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    legend = f"Blue: within noise of {names[0]}. Grey: worse. Green: better."
    figure.supxlabel(f"Balanced accuracy in %, with 95% intervals.\n{legend}", fontsize=9)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="the folder that run.py wrote")
    parser.add_argument("figures", type=Path, help="a folder for the figures")
    arguments = parser.parse_args()
    arguments.figures.mkdir(exist_ok=True)
    for question, asked in QUESTIONS.items():
        if results := read(arguments.study, question):
            print(f"## {question}\n\n{table(list(asked.recipes), results)}\n")
        if len(results) > MOST_SETS_IN_FULL:
            draw(list(asked.recipes), results, arguments.figures / f"{question}.png")
