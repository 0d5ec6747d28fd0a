"""Real and worked inputs give their known answers, and the same ones on every engine."""

from itertools import product

import pytest

from helpers.marks import SERVERS, on_spark, thorough
from helpers.public_data import assert_expected, published_answers, shared
from helpers.rows import assert_same_estimates, one


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        *product(["dilution", "hillstrom", "untidy_shop"], SERVERS),
        pytest.param("untidy_shop", "spark", marks=on_spark),
        pytest.param("dilution", "spark", marks=[on_spark, thorough]),
        pytest.param("hillstrom", "spark", marks=[on_spark, thorough]),
    ],
)
def test_an_example_gives_its_expected_results(new_shop, name, engine):
    shop = new_shop(engine)
    expected = shop.copy_example(name)
    assert shop.run(expected.get("as_of")) == 0
    rows = shop.read("estimates")
    assert_expected(rows, expected)
    if engine != "duckdb":
        embedded = new_shop()
        embedded.copy_example(name)
        embedded.run(expected.get("as_of"))
        assert_same_estimates(rows, embedded.read("estimates"))


def test_cookie_cats_and_electric_company(shop):
    cats, classes = shared("reference/cookie_cats.csv.gz"), shared("reference/electric_company.csv")
    lines = classes.read_text().splitlines()
    shop.source(
        "classes",
        "units",
        "\n".join(f"{f'c{n}' if n else 'unit_id'},{line}" for n, line in enumerate(lines)),
    )
    shop.settings["sources"] |= {
        "players": {"role": "units", "file": str(cats), "columns": {"unit_id": "user"}},
        "gates": {
            "role": "assignments",
            "file": str(cats),
            "columns": {"unit_id": "user", "arm": "version"},
            "constants": {"experiment_id": "cats"},
        },
        "screenings": {
            "role": "assignments",
            "file": "classes.csv",
            "columns": {"arm": "treatment"},
            "constants": {"experiment_id": "reading"},
        },
    }
    metrics = ["retention_1", "retention_7", "sum_gamerounds"]
    shop.settings["metrics"] = {name: {"column": name} for name in [*metrics, "post_test"]}
    shop.study("cats", metrics, control="gate_30")
    shop.study("reading", ["post_test"], control=0, covariates=["pre_test"])
    assert shop.run() == 0
    rows = shop.read("estimates")
    answers = {name: published_answers("cookie_cats")[name] for name in metrics}
    answers["post_test"] = published_answers("electric_company")["unadjusted"]
    for metric, answer in answers.items():
        row = one(rows, metric=metric, method="unadjusted")
        expected = [answer["value"], answer["se"], answer["p"], *answer["ci95"]]
        assert [
            row.estimate,
            row.std_error,
            row.p_value,
            row.ci_lower,
            row.ci_upper,
        ] == pytest.approx(expected)
    cuped, lin = (
        one(rows, metric="post_test", is_headline=True),
        published_answers("electric_company")["lin"],
    )
    assert [cuped.estimate, cuped.std_error] == pytest.approx([lin["value"], lin["se"]], abs=0.005)
