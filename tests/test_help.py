"""What a user reads, and what their editor knows, of every public name."""

import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

import obligor
from obligor import datasets, features, metrics, models, selection
from obligor.engine.fitted_stage import FittedStage
from obligor.engine.stage import Stage
from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config

ROOT = Path(__file__).parents[1]
LIBRARY = {
    name: getattr(package, name)
    for package in (models, features, selection, metrics)
    for name in package.__all__
} | {"make_loans": datasets.make_loans}
PUBLIC = LIBRARY | {name: getattr(obligor, name) for name in obligor.__all__}


def own_members(kind):
    """Its public methods and properties, less those that Spark defines."""
    for name, member in inspect.getmembers(kind):
        function = member.fget if isinstance(member, property) else member
        if (
            name[0] != "_"
            and inspect.isroutine(function)
            and str(getattr(function, "__module__", "")).startswith("obligor")
        ):
            yield name, member


def section(documented, title):
    found = re.search(
        rf"^{title}\n-+\n(.*?)(^\w+\n---|\Z)", inspect.getdoc(documented), re.M | re.S
    )
    assert found, f"{documented} has no {title}"
    return found[1]


def check_function(function):
    for name in inspect.signature(function).parameters.keys() - {"self"}:
        assert re.search(rf"^\**{name}\b.*\n    \S", section(function, "Parameters"), re.M), name
    assert ">>>" in section(function, "Examples")


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_documented(name):
    public = PUBLIC[name]
    assert re.match(r"[A-Z].* .*\.$", inspect.getdoc(public).splitlines()[0])
    assert re.search(rf"(class|def) {name}\b", inspect.getsource(public))
    if not isinstance(public, type):
        return check_function(public)
    assert ">>>" in section(public, "Examples")
    if issubclass(public, Stage):
        check_function(public)
    for member_name, member in own_members(public):
        assert member.__doc__, member_name
        if isinstance(member, property):
            if issubclass(public, FittedStage):
                assert f"{member_name} : " in section(public, "Attributes")
        elif inspect.signature(member).parameters.keys() - {"self", "value"}:  # Not a setter.
            check_function(member)


def examples(names):
    """Each once, though a model shows its estimator's and many classes share a method."""
    found = {}
    for name in names:
        members = own_members(PUBLIC[name]) if isinstance(PUBLIC[name], type) else []
        for title, each in [(name, PUBLIC[name]), *((f"{name}.{n}", m) for n, m in members)]:
            if ">>>" in (each.__doc__ or ""):
                found.setdefault(section(each, "Examples").strip(), title)
    return [pytest.param(text, id=title) for text, title in found.items()]


def run_example(text):
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    example = doctest.DocTestParser().get_doctest(text, {}, "example", None, 0)
    assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0


@pytest.mark.parametrize("text", examples(LIBRARY))
def test_the_librarys_examples(text):
    run_example(text)


@pytest.fixture(scope="module")
def example_run(spark, tmp_path_factory):
    """The folder in which the example of `run` has run. The other functions' examples follow it."""
    folder = tmp_path_factory.mktemp("examples")
    with chdir(folder):
        run_example(section(obligor.run, "Examples"))
    return folder


@pytest.mark.parametrize("text", examples(name for name in obligor.__all__ if name != "run"))
def test_the_functions_examples(text, example_run):
    with chdir(example_run):
        run_example(text)


def test_the_package_lists_its_functions_without_loading_them():
    program = "import sys, obligor; print(dir(obligor), {'pyspark', 'numpy'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert all(repr(name) in printed for name in ("run", "score", "load_model", "models"))
    assert printed.endswith("set()\n")


def test_the_stubs_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "signatures.py"))["stubs"]().items():
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_mypy_knows_the_arguments(tmp_path):
    right = [
        "import obligor",
        "from obligor import features, metrics, models, selection",
        *(f"obligor.{name}" for name in obligor.__all__),
        'obligor.run("job.yaml").results',
        'lasso = models.Lasso(features_col=["a"], labelCol="y", folds=5, rule="one_se")',
        'lasso.setLabelCol("y").getPredictionCol(), lasso.penalty',
        "order: list[str] = lasso.fit(obligor.start_spark().range(1)).entry_order",
        'models.MLPRegressor(layers=[4, 2], special_codes={"a": [-1]})',
        'models.SegmentedRegressor(candidates=["linear", {"learner": "mars"}, lasso])',
        'selection.Funnel(filters=["iv", {"method": "tree"}], force="a*")',
        'features.Binning(monotone={"a": 1}, cuts={"a": [1, 2.5]})',
        'metrics.RiskEvaluator(metricName="gini")',
    ]
    wrong = [
        'models.Lasso(folds="ten")',
        "models.Lasso(fold=10)",
        "models.Lasso(labelCol=1)",
        'models.CoxPH(ties="exact")',
        'metrics.RiskEvaluator(metric="rmse")',
        "obligor.run(1)",
        'obligor.run("job.yaml", sparks=None)',
        "obligor.runn",
    ]
    (tmp_path / "user.py").write_text("\n".join(right + wrong))
    # On Python's path, obligor counts as installed: it needs its py.typed, and has no plugin.
    checked = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            f"--cache-dir={ROOT}/.mypy_cache/user",
            "user.py",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT / "lib")},
        capture_output=True,
        text=True,
    )
    refused = {
        int(line) - len(right) for line in re.findall(r"user.py:(\d+): error", checked.stdout)
    }
    assert refused == set(range(1, len(wrong) + 1)), checked.stdout


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ({"protected": ["age"]}, "protected: no such setting."),
        ({"split": {"target": "y"}}, "Did you mean 'test'?"),
        ({"treatments": {"max_vf": 5}}, "Did you mean 'max_vif'?"),
        ({"joins": [{"path": "a.csv", "on": "id", "sheeet": "a"}]}, "Did you mean 'sheet'?"),
        ({"model": {"candidates": [{"learner": "lasso", "tree": 5}]}}, "tree: no such setting."),
    ],
)
def test_a_suggestion_is_a_name_that_is_valid_there(settings, ending):
    config = {"job": "income", "data": "a.csv", "target": "y", "features": ["x"]}
    with pytest.raises(ObligorError, match=f"(?m){re.escape(ending)}$"):
        load_config(config | settings)
