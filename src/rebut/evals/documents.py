"""The report that an evaluation writes."""

from rebut.engine.run import Run
from rebut.evals.commits import report as commit_report
from rebut.evals.methods import BASELINE_NAMES, METHODS, title_of
from rebut.evals.models import EvalInput, Evaluation
from rebut.evals.report import chart, cost_table
from rebut.render.templates import render


async def draft_report(run: Run, run_input: EvalInput, result: Evaluation) -> None:
    caveats = await run.status.caveats("caveats")
    methods = [method for method in METHODS if any(method in case.attempts for case in result.cases)]
    report = render(
        "evals/report.md",
        result=result,
        title=run_input.request,
        caveats=caveats,
        chart=chart,
        costs=cost_table,
        methods={method: title_of(BASELINE_NAMES.get(method, method)) for method in methods},
        commits=commit_report,
    )
    await run.documents.draft("eval", result, report + "\n")
