"""`rebut skills`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, as_command, print_json, text_or_stdin
from rebut.cli.help import PlainCommand, PlainGroup
from rebut.text.strings import one_line

if TYPE_CHECKING:
    from rebut.roster.fitness import Fit

app = typer.Typer(
    cls=PlainGroup,
    help="See which skills a task gets, and find more.\n\n"
    "A skill is a page of know-how that `rebut run` gives to an agent whose task it fits.",
    no_args_is_help=True,
)
Words = Annotated[list[str], typer.Argument(help="A task, in plain words.")]


def list_all(as_json: Json = False) -> None:
    """List the built-in skills, your own, and those installed."""
    from rebut.api import skills
    from rebut.cli.output import print_table

    found = asyncio.run(skills.list_skills())
    if as_json:
        print_json(skills=found)
    else:
        rows = [[skill["name"], skill["stage"], one_line(skill["description"], 80)] for skill in found]
        print_table(["Skill", "Stage", "For"], rows)


def explain(
    task: Words,
    agent: Annotated[str | None, typer.Option(help="Only the skills that this agent may have.")] = None,
    as_json: Json = False,
) -> None:
    """Show how well each skill fits a task, and why."""
    from rebut.api import skills
    from rebut.cli.output import print_line

    fits = asyncio.run(skills.explain_skills(text_or_stdin(" ".join(task)), agent=agent))
    if as_json:
        print_json(skills=[dict(fit) | {"usable": fit.is_usable} for fit in fits])
    elif fits:
        _print_fits(fits)
    else:
        print_line("No skill shares a telling word with that task.")


def _print_fits(fits: list["Fit"]) -> None:
    from rebut.cli.output import print_line, print_table
    from rebut.roster.fitness import LEAST_MATCH, WEIGHTS

    rows = []
    for fit in fits:
        factors = [f"{getattr(fit, factor):.2f}" for factor in WEIGHTS]
        rows.append(
            [fit.name, "yes" if fit.is_usable else "no", ", ".join(fit.matched), f"{fit.fitness:.2f}", *factors]
        )
    headings = ["Skill", "Usable", "Matched on", "Fitness", "Match", "Specific", "Trust", "Fresh", "Success"]
    print_table(headings, rows, numbers_from=3)
    formula = " + ".join(f"{weight:.2f} {factor}" for factor, weight in WEIGHTS.items())
    print_line(f"\nFitness = {formula}. It takes a match of {LEAST_MATCH}.", "dim")


def find(words: Words, as_json: Json = False) -> None:
    """Search skills.sh, with the `skills` command. Only keywords are sent."""
    from rebut.cli.output import print_line
    from rebut.repo.project import find_root
    from rebut.roster import discovery

    keywords = discovery.keywords_of(" ".join(words))
    found = discovery.find(find_root(), keywords)
    if as_json:
        print_json(keywords=keywords, skills=found)
    elif found:
        for skill in found:
            print_line(f"{skill.source}@{skill.name}  {skill.popularity}")
        print_line("To take one: rebut skills add NAME", "dim")
    else:
        print_line("Nothing was found, or the search could not be reached.", "dim")


def add(
    name: Annotated[str, typer.Argument(metavar="SOURCE@SKILL", help="As `rebut skills find` lists it.")],
    as_json: Json = False,
) -> None:
    """Install a skill for this project. It starts with little trust."""
    from rebut.api import skills
    from rebut.repo.project import find_root

    added = skills.add_skill(name, find_root())
    if as_json:
        print_json(skill=added)
    else:
        print(f"Installed {added}, as new.")


app.command("list", cls=PlainCommand)(as_command(list_all))
app.command(cls=PlainCommand)(as_command(explain))
app.command(cls=PlainCommand)(as_command(find))
app.command(cls=PlainCommand)(as_command(add))
