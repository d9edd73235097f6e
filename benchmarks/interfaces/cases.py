"""What is timed. In a line, `{kind-size}` is an input that `inputs.py` makes, and `{out}` is a new path."""

from collections.abc import Mapping
from dataclasses import dataclass, field

COLD, USUAL = "cold", "usual"


@dataclass(frozen=True)
class Case:
    """
    Attributes:
        line: `axis ...`, or one of this folder's programs. Each `$` takes a word of the size.
        larger: Sizes that are ten times `usual`, by what has grown.
        compiles: It is also run cold, and the other runs start from the cache that this leaves.
        parts: What a program times by itself, each with the larger sizes that bear on it.
        writes: It changes its inputs, so it is given copies.
        extra: It runs only if it is asked for.
    """

    name: str
    line: str
    usual: str = ""
    larger: Mapping[str, str] = field(default_factory=dict)
    compiles: bool = False
    parts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    writes: bool = False
    extra: bool = False

    @property
    def runs(self) -> list[str]:
        return [COLD] * self.compiles + [USUAL, *self.larger]

    def rows(self, run: str) -> list[str]:
        """The names under which a run's figures are kept."""
        return [part for part, sizes in self.parts.items() if run in (COLD, USUAL, *sizes)] or [self.name]

    def command(self, run: str) -> str:
        return self.line.replace("$", "%s") % tuple(self.larger.get(run, self.usual).split())


def axis(name: str, rest: str = "", usual: str = "", larger: Mapping[str, str] | None = None, **options: bool) -> Case:
    """A command's case. What follows a comma in its name only tells it from the others."""
    return Case(f"axis {name}", f"axis {name.partition(',')[0]} {rest}".strip(), usual, larger or {}, **options)


LONG, CAMERAS, PROMPTS, STORE = "long episodes", "3 cameras at 640x480", "long prompts", "a full store"
_DATA = {LONG: "long", CAMERAS: "cameras", PROMPTS: "prompts"}
_VIDEOS = {LONG: "long", CAMERAS: "cameras"}
_SHORT = "10000", {"100,000 episodes": "100000"}
_FEWER = "300", {"3,000 episodes": "3000"}
_REQUESTS = {CAMERAS: "640 8 1", PROMPTS: "200 80 1"}
_ATTEMPTS = "8", {"80 attempts": "80"}
_STORES = "1", {STORE: "10"}
_TASK, _TRAIN = "pick-up-block", "-- train pi05_libero --data data --out gs://bucket/run"
_PAGES = ("axis web", "page: gallery", "page: drive", "page: dashboard", "page: ratings", "page: live")
_EXTRA = {"compiles": True, "extra": True}

CASES = (
    Case(
        "web",
        "website.py {store-$} {upload-$} $",
        "1 4 1",
        {STORE: "10 4 1", "a long attempt": "1 40 1", "10 watchers": "1 4 10"},
        compiles=True,
        parts=dict.fromkeys(_PAGES, (STORE,))
        | {"axis web, warming up": ()}
        | dict.fromkeys(("web: upload", "page: replay"), ("a long attempt",))
        | {"socket: live port": ("10 watchers",)},
        writes=True,
    ),
    axis("train", "small --data {dataset-$} --out {out} --config.steps=10", "usual", _DATA, compiles=True),
    axis("train, short episodes", "debug --data {episodes-$} --out {out}", *_SHORT, compiles=True),
    axis(
        "eval, suite",
        f"{{run-tabletop}} --suite {_TASK} --axes clean --seconds 2 --rollouts $ --out {{out}}",
        "2",
        {"20 rollouts": "20"},
        compiles=True,
    ),
    axis(
        "eval, data",
        "{run-cameras} --data {dataset-cameras} --episodes 0:5 --chunks $ --out {out}",
        "30",
        {"300 chunks": "300"},
        compiles=True,
    ),
    axis("live tune", "--store {store-$} --config.steps=10", *_STORES, compiles=True, writes=True),
    axis("data generate", f"{_TASK} --attempts $ --out {{out}}", *_ATTEMPTS, compiles=True),
    axis("data clean, attempts", "{attempts-$} --out {out}", *_ATTEMPTS, compiles=True),
    axis(
        "data render", "{attempts-$} --size 64 --min-attempts 1 --out {out}", "2", {"20 attempts": "20"}, compiles=True
    ),
    axis("data retarget", "{capture-$} --units cm --up y --out {out}", "60", {"a long capture": "600"}, compiles=True),
    axis("data gestures", "--count $ --out {out}", "40", {"400 clips": "400"}, compiles=True),
    axis("task show", "{tasks-$} --out {out}.png", "2", {"20 tasks": "20"}, compiles=True),
    axis("export", "{run-cameras} --out {out}", compiles=True),
    axis(
        "compare",
        "{run-cameras} --against {recording-$} --observations $",
        "2 2",
        {"20 observations": "20 20"},
        compiles=True,
    ),
    Case(
        "serve",
        "policies.py socket {run-cameras} $ $ $",
        "200 8 1",
        _REQUESTS | {"10 clients": "200 8 10"},
        compiles=True,
        parts={"axis serve": (), "socket: policy server": (CAMERAS, PROMPTS, "10 clients")},
    ),
    Case(
        "policy",
        "policies.py python {run-cameras} $ $ $",
        "200 8 1",
        _REQUESTS,
        compiles=True,
        parts={"python: load_policy": (), "python: infer": (CAMERAS, PROMPTS)},
    ),
    Case("python: make_env", "library.py make_env $", "16", {"160 worlds": "160"}, compiles=True),
    Case("python: open_dataset", "library.py open_dataset {dataset-$}", "usual", _DATA),
    Case("python: open_dataset, short episodes", "library.py open_dataset {episodes-$}", *_SHORT),
    axis("data inspect", "{dataset-$}", "usual", _DATA),
    axis("data inspect, short episodes", "{episodes-$}", *_SHORT),
    axis("data convert", "{dataset-$} --out {out}", "usual", _VIDEOS),
    axis("data convert, short episodes", "{episodes-$} --out {out}", *_FEWER),
    axis("data clean, dataset", "{dataset-$} --joints observation.state --out {out}", "usual", _VIDEOS),
    axis("data snapshot", "{dataset-$} --out {out}", "usual", _DATA),
    axis("data snapshot, short episodes", "{episodes-$} --shares 100 --out {out}", *_SHORT),
    axis("plan", "{goal-$}/goal.bddl", "50", {"a large goal": "500"}),
    axis("task new", "'put the red mug in the top drawer' --difficulty 5 --out {out}"),
    axis("task repair", "{tasks-2}/0.json --out {out}"),
    axis("task list"),
    axis("live versions", "--store {store-$}", *_STORES, writes=True),
    axis("live add", "{responder-shipped} --store {store-1}", writes=True),
    axis("live restore", "person-1 --store {store-1}", writes=True),
    axis("launch slurm", f"--dry-run --nodes $ {_TRAIN}", "8", {"80 hosts": "80"}),
    axis("launch kubernetes", f"--nodes $ {_TRAIN}", "8", {"80 hosts": "80"}),
    axis("--help"),
    axis("launch local", "--processes 2 -- train debug --data {dataset-usual} --out {out}", **_EXTRA),
    axis("train, interaction", "interaction_debug --data {clips-$} --out {out}", "80", {"800 clips": "800"}, **_EXTRA),
    axis("train, dry run", "small --data {dataset-usual} --out {out} --dry-run", **_EXTRA),
    *(
        axis(f"train, {name}", f"{name} --data {{dataset-usual}} --out {{out}} --config.steps=10", **_EXTRA)
        for name in ("act_small", "diffusion_small")
    ),
    *(axis(f"train, {name}", f"{name}_debug --out {{out}}", **_EXTRA) for name in ("tracker", "lidar", "skill")),
    *(
        axis(f"export, {name}", f"{{run-cameras}} --format {name} --out {{out}}", **_EXTRA)
        for name in ("stablehlo", "onnx")
    ),
    *(axis(f"demo {name}", "--quick --out {out}", **_EXTRA) for name in ("tabletop", "kitchen", "interaction")),
    *(axis(f"bench {name}", "--preset debug --repeats 2", **_EXTRA) for name in ("train", "infer", "data")),
    *(axis(f"bench {name}", "--worlds 4 --repeats 1", **_EXTRA) for name in ("sim", "render")),
)
