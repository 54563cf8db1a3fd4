"""The study of docs/study.md: one comparison for each question and data set.

Finished comparisons are kept, so the same command goes on where it stopped.
"""

import argparse
import tempfile
from pathlib import Path

from questions import QUESTIONS, SETS

import rarescene

REPEATS = 3


def result_file(folder: Path, question: str, name: str) -> Path:
    return folder / f"{question} {name}.json"


def run(data: Path, result: Path, question: str, name: str) -> None:
    asked, given = QUESTIONS[question], SETS[name]
    options = {"labels": data / given.labels} if given.labels else {"test": data / given.test}
    options |= {"class_field": given.class_field} if given.class_field else {}
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.yaml") for number in range(len(asked.recipes))]
        for file, recipe in zip(files, asked.recipes.values(), strict=True):
            file.write_text(recipe.model_dump_json(), encoding="utf-8")
        comparison = rarescene.compare(
            data / given.files, recipes=files, control="0", repeats=REPEATS, **options
        )
    titles = list(asked.recipes)
    comparison.control = titles[0]
    for row in comparison.rankings[0].rows:
        row.recipe = titles[int(row.recipe)]
    result.write_text(comparison.model_dump_json(), encoding="utf-8")
    print(f"{question}, {name}", *comparison.lines(), sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--sets", nargs="+", choices=SETS, help="by default, each question's own")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    for question in arguments.questions:
        for name in arguments.sets or QUESTIONS[question].sets:
            if not (result := result_file(arguments.output, question, name)).exists():
                run(arguments.data, result, question, name)
