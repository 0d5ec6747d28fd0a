"""An experiment on advertisers in the report."""

from collections.abc import Iterator

from measurement.report.charts import Chart, amount, effect_row, intervals, layer, names
from measurement.report.published import Published, interval, is_clear


def finding(results: Published) -> str:
    row = results.standing()[0]
    found = (
        f"changed {row['metric']} by"
        if is_clear(row)
        else f"had no clear effect on {row['metric']}:"
    )
    sentence = f"The treatment {found} {interval(row, signed=True, relative=True)}"
    for net in results.standing("net_gain", metric=row["metric"]):
        verdict = "paid" if net["estimate"] > 0 else "did not pay"
        verdict = verdict if is_clear(net) else "may or may not have paid"
        sentence += (
            f". After its cost it {verdict}: the net gain is {interval(net, signed=True)} for "
            "each advertiser"
        )
    for gain in results.standing("policy_gain"):
        wins = is_clear(gain) and gain["estimate"] > 0
        verb = "beats" if wins else "is not shown to beat"
        sentence += f"; choosing whom to treat {verb} treating all or none"
    return f"{sentence}."


def charts(results: Published) -> Iterator[Chart]:
    axis = "For each advertiser"
    rows = [
        effect_row(name, row) for name in ("response", "net_gain") for row in results.standing(name)
    ]
    yield intervals(
        "Response and loss", "The net gain is the response less the first-order loss.", rows, axis
    )
    rows = [effect_row(row["treatment"], row) for row in results.standing("policy_value")]
    yield intervals("Policies", "Each one's gain over treating none.", rows, axis)
    effects = [
        {"value": row["relative_effect"], "group": "treat" if row["treat"] else "do not treat"}
        for row in results.rows("advertiser_effects", "unit_id")
    ]
    x = amount("value", "Effect on spend", "+~%", zero=False) | {"bin": {"maxbins": 30}}
    counts = layer(
        "bar",
        x=x,
        y={"aggregate": "count", "title": "Advertisers"},
        color=names("group") | {"sort": "descending"},
    )
    yield Chart(
        "Who responds",
        "The forest's effects, each with the advertiser's pair left out.",
        effects,
        [counts],
    )
