"""The commands that try or fit models on a history: `backtest`, `train` and `compare`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from zonecast.cli.options import add_calendar_options, add_history_options, open_history
from zonecast.errors import InputError
from zonecast.files import check_outputs


def add_backtest_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("history", metavar="HISTORY", help="past data, a week or longer")
    add_calendar_options(parser)
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle to use instead of the base bundle"
    )
    parser.add_argument(
        "--nobody-sleeps",
        action="store_true",
        help="allow the deeper setbacks, and night-time ones in zones with only motion sensors",
    )
    parser.add_argument(
        "--discomfort-limit",
        type=float,
        metavar="SHARE",
        help="of arrivals that may find the room over 1 °C off (default: 0.05)",
    )
    parser.add_argument(
        "--setback-c",
        type=float,
        metavar="DEGREES",
        help="the deepest setback (default: 5, or 3 where someone may sleep)",
    )
    parser.add_argument("--forecasts", type=Path, metavar="F.csv.gz", help="write the forecasts")
    parser.add_argument("--report", type=Path, metavar="R.html", help="write a report with charts")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_history_options(parser)


def backtest_command(arguments: Namespace) -> None:
    from zonecast.progress import showing_share
    from zonecast.training.backtest.run import BacktestJob
    from zonecast.training.backtest.text import as_text

    job = BacktestJob(
        arguments.history,
        arguments.timezone,
        country=arguments.country,
        model=arguments.model,
        nobody_sleeps=arguments.nobody_sleeps,
        discomfort_limit=arguments.discomfort_limit,
        setback_c=arguments.setback_c,
        forecasts=arguments.forecasts,
        report=arguments.report,
    )
    history = open_history(arguments, arguments.history, arguments.timezone)
    result = job.run(history, showing_share("Backtest"))
    print(json.dumps(result.as_dict(), indent=2) if arguments.json else as_text(result))


if TYPE_CHECKING:
    from zonecast.models.bundle import Bundle, Task
    from zonecast.training.fit.train import TrainingHistory

MOST_SEED = 2**30


def add_train_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("histories", nargs="*", metavar="HISTORY", help="one for each building")
    add_calendar_options(parser, required=False)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="BUNDLE", help="a folder, or a .zip file"
    )
    parser.add_argument(
        "--occupancy-model",
        default="zonecast",
        metavar="NAME",
        help="zonecast (default), schedule, lightgbm, transformer, linear or hybrid",
    )
    parser.add_argument(
        "--setpoint-model",
        default="zonecast",
        metavar="NAME",
        help="zonecast (default), mlp or gbt",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--simulated",
        action="store_true",
        help="take no history, and rebuild the base bundle from simulated buildings",
    )
    add_history_options(parser)


def train_command(arguments: Namespace) -> None:
    from zonecast.models.bundle import check_folder, save_bundle

    if not 0 <= arguments.seed <= MOST_SEED:
        raise InputError(f"--seed must be from 0 to {MOST_SEED}")
    if arguments.out.suffix == ".zip":
        check_outputs([arguments.out], arguments.histories)
    else:
        check_folder(arguments.out)
    methods: dict[Task, str] = {
        "occupancy": arguments.occupancy_model,
        "setpoints": arguments.setpoint_model,
    }
    train = _train_simulated if arguments.simulated else _train_on_histories
    bundle, report = train(arguments, methods)
    save_bundle(bundle, arguments.out)
    print(*report, f"Wrote bundle {bundle.version} to {arguments.out}.", sep="\n\n")


def _train_simulated(
    arguments: Namespace, methods: "dict[Task, str]"
) -> tuple["Bundle", list[object]]:
    from zonecast.inference.forecast.methods import DEFAULT_METHOD
    from zonecast.training.backtest.listings import listings
    from zonecast.training.fit.train import fit_simulated

    if arguments.histories or set(methods.values()) != {DEFAULT_METHOD}:
        raise InputError("--simulated takes no history and no model name")
    bundle, figures = fit_simulated(arguments.seed)
    caveat = "These figures are for a simulated building, and claim nothing about real ones."
    return bundle, [*listings(figures), caveat]


def _train_on_histories(
    arguments: Namespace, methods: "dict[Task, str]"
) -> tuple["Bundle", list[object]]:
    from zonecast.models.bundle import TASKS, Bundle, load_bundle
    from zonecast.training.fit.train import BundleComparison, fit_models, verdict, with_scores

    histories, base = _read(arguments), load_bundle()
    models = fit_models(histories, methods, arguments.seed)
    candidate = Bundle(**base.models | models)
    comparisons = [
        BundleComparison(
            f"{each.name}, untouched {each.calendar.dates(each.test_from, each.table.end_bin)}",
            each.test(candidate, "the new bundle"),
            each.test(base, "the base bundle"),
        )
        for each in histories
        if each.test_from < each.table.end_bin
    ]
    tables = [listing for each in comparisons for task in models if (listing := each.listing(task))]
    verdicts = [
        verdict(task, comparisons)
        if task in models
        else f"There is nothing to learn {task} from, so the bundle keeps the base model for it."
        for task in TASKS
    ]
    scored = with_scores(models, [each.new for each in comparisons])
    return Bundle(**base.models | scored), [*tables, "\n".join(verdicts)]


def _read(arguments: Namespace) -> list["TrainingHistory"]:
    from zonecast.bins import Table
    from zonecast.inference.calendar import Calendar
    from zonecast.training.backtest.run import check_history
    from zonecast.training.fit.train import TrainingHistory

    if not arguments.histories or not arguments.timezone:
        raise InputError("train needs at least one HISTORY and --timezone, or else --simulated")
    calendar = Calendar(arguments.timezone, arguments.country)
    histories = []
    for source in arguments.histories:
        history = open_history(arguments, source, arguments.timezone)
        check_history(history, source)
        histories.append(TrainingHistory.split(Path(source).name, Table.of(history), calendar))
    return histories


COMPARE_SEED = 0


def add_compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "histories",
        nargs="+",
        metavar="HISTORY",
        help="one for each building; of several, the last is also tested as an unseen building",
    )
    add_calendar_options(parser)
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle to use instead of the base bundle"
    )
    parser.add_argument("--report", type=Path, metavar="R.html", help="write a report with plots")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_history_options(parser)


def compare_command(arguments: Namespace) -> None:
    from zonecast.inference.calendar import Calendar
    from zonecast.inference.forecast.methods import check_bundle
    from zonecast.models.bundle import BASE_BUNDLE, load_bundle
    from zonecast.training.studies.comparison import as_json, as_page, as_text, compare

    sources = arguments.histories
    check_outputs([arguments.report], [*sources, arguments.model])
    calendar = Calendar(arguments.timezone, arguments.country)
    bundle = load_bundle(arguments.model or BASE_BUNDLE)
    check_bundle(bundle)
    names = [Path(source).name for source in sources]
    histories = {
        name if names.count(name) == 1 else source: open_history(
            arguments, source, arguments.timezone
        )
        for name, source in zip(names, sources, strict=True)
    }
    results = compare(histories, calendar, bundle, COMPARE_SEED)
    if arguments.report:
        page = as_page(results, f"Two published studies, run on {', '.join(histories)}")
        arguments.report.write_text(page, encoding="utf-8")
    print(as_json(results) if arguments.json else as_text(results))
