"""What SymbioSim's tables share: each row is trained on the same data with the same budget, then scored."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from axis_jax import configs, load_policy, mesh, storage
from axis_jax.interaction.kind import KIND
from axis_jax.interaction.model import training
from axis_jax.interaction.model.phrases import Phrases
from axis_jax.interaction.model.windows import divide, partner_of
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.scoring import report
from axis_jax.interaction.scoring.judge import Judge
from axis_jax.interaction.scoring.protocols import OTHER_COMMAND, Bench, pooled, simple_baselines
from axis_jax.training import kinds, loop, run
from axis_jax.training.step import Trainer

BASELINES = {
    "SymbioSim": {},
    "no partner": {"partner": False},
    "MRT": {"network.design": "mrt"},
    "JRT": {"network.design": "jrt"},
    "diffusion": {"network.design": "diffusion"},
}
_trainers = {}


def trained(config, data, phrases, folder):
    """As `axis train` would leave it. Rows and folds that have one network share one compiled step."""
    job = training.job(config, data, phrases)
    record = kinds.Model(KIND.name, config, job.record, {}).stored() | {"has_frozen": True}
    if stored := run.stored_record(folder):
        run.refuse_changes(folder, storage.fields_of(stored), record, ())
    if config.network not in _trainers:
        _trainers[config.network] = Trainer(job.objective, config, mesh.make_mesh(config.fsdp))
    with run.claimed(folder):
        run.write_record(folder, record)
        loop.train(replace(job.method, evaluate=None), _trainers[config.network], folder)
    return load_policy(folder)


def show(scores, times):
    for protocol in next(iter(scores.values())):
        if protocol == OTHER_COMMAND:
            print(
                f"\nWith another command, the share of rollouts that look\n\n| | as told | as recorded |\n{'|---' * 3}|"
            )
            for name, own in scores.items():
                print(f"| {name} | {' | '.join(f'{share:.2f}' for share in own[protocol].values())} |")
            continue
        print(f"\n| {protocol} | {' | '.join(report.COLUMNS)} | AITS, ms |\n{'|---' * (len(report.COLUMNS) + 2)}|")
        for name, own in scores.items():
            print(f"| {name} | {' | '.join(report.cells(own[protocol]))} | {times.get(name, '-')} |")


def main(description, rows_for):
    """`rows_for(partner)` gives each row's changes to the preset."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("out", type=Path, help="tables that share it share their runs")
    parser.add_argument("--full", action="store_true", help="the `interaction` preset, for a GPU")
    parser.add_argument("--rows", nargs="+", help="only these")
    parser.add_argument("--folds", nargs="+", type=int, help="default: all, if the data has any")
    parser.add_argument("--set", nargs="+", default=[], metavar="FIELD=VALUE", help="changes to every row")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    mesh.use_compile_cache()

    data = dataset.read(arguments.data)
    changes = dict(pair.split("=") for pair in arguments.set)
    preset = KIND.preset("interaction" if arguments.full else "interaction_small", changes)
    rows = rows_for(partner_of(data.clips[0]))
    rows = {name: rows[name] for name in arguments.rows or rows}
    phrases, marks, times = Phrases(preset.tower), {}, {}
    folds = arguments.folds or sorted({clip.fold for clip in data.clips} - {None}) or [None]
    for fold in folds:
        parts = divide(data.clips, fold)
        bench = Bench(parts["test"], preset.network, phrases, Judge(parts["train"], phrases))
        forecasters = simple_baselines(preset.network.horizon)
        for name, own in rows.items():
            folder = storage.locate(arguments.out / f"{name.replace(' ', '_')}-{fold or 'split'}")
            policy = trained(configs.override(preset, own | {"fold": fold}), data, phrases, folder)
            forecasters[name] = policy.poses
            if fold == folds[-1]:
                times[name] = f"{report.seconds_a_step(policy, parts['test'][0]) * 1000:.1f}"
        for name, forecaster in forecasters.items():
            marks.setdefault(name, []).append(bench.marks(forecaster))

    scores = {name: pooled(parts) for name, parts in marks.items()}
    by_fold = {
        name: dict(zip(map(str, folds), (pooled([p]) for p in parts), strict=True)) for name, parts in marks.items()
    }
    storage.write_json(arguments.out / f"{Path(parser.prog).stem}.json", {"pooled": scores, "folds": by_fold})
    show(scores, times)
