"""The tuning of an auction in the report."""

from collections.abc import Iterator

from measurement.report.charts import BLUE, GREY, ORANGE, Chart, amount, layer, names, rule
from measurement.report.published import Published, interval, is_clear
from measurement.results.rows import Row

_GROUPS = {"recommended": ORANGE, "meets the floors": BLUE, "misses a floor": GREY}


def finding(results: Published) -> str:
    optimum = results.rows("auction_optimum", "method")
    if not optimum or not (gains := results.standing("gain", metric="revenue")):
        row = next(each for each in results.headlines if each["treatment"] == "recommended")
        return f"No setting is recommended. {row['reason']}"
    user, advertiser = optimum[0]["lambda_user"], optimum[0]["lambda_advertiser"]
    chosen = f"{user:g} for users and {advertiser:g} for advertisers"
    advice = "" if is_clear(gains[0]) and gains[0]["estimate"] > 0 else " That is no clear gain."
    return (
        f"The best weights that meet the floors are {chosen}, which change the revenue of an "
        f"auction by {interval(gains[0], signed=True)}, or {gains[0]['relative_lift'] or 0:+.1%}."
        f"{advice}"
    )


def charts(results: Published) -> Iterator[Chart]:
    (best,) = results.rows("auction_optimum", "method") or [{}]
    chosen = best.get("lambda_user"), best.get("lambda_advertiser")

    def group(row: Row) -> str:
        if (row["lambda_user"], row["lambda_advertiser"]) == chosen:
            return "recommended"
        return "meets the floors" if row["meets_floors"] else "misses a floor"

    frontier = results.rows("auction_frontier", "lambda_user, lambda_advertiser")
    points = [row | {"group": group(row)} for row in frontier]
    color = names("group") | {"scale": {"domain": list(_GROUPS), "range": list(_GROUPS.values())}}
    y = amount("revenue", "Revenue for each auction", zero=False)
    for side, other in (("user", "advertiser"), ("advertiser", "user")):
        x = amount(
            f"{side}_satisfaction", f"{side.title()} satisfaction for each auction", zero=False
        )
        paths = layer(
            {"type": "line", "color": "#d5d9de"}, x=x, y=y, detail=names(f"lambda_{other}")
        )
        dots = layer(
            {"type": "point", "filled": True, "size": 70, "opacity": 1}, x=x, y=y, color=color
        )
        caption, floors = f"Along a line only the {side}s' λ changes.", []
        if (floor := best.get(f"{side}_floor")) is not None:
            floors, caption = [rule("x", floor)], f"{caption} The dashes are the floor."
        yield Chart(f"The λ frontier: {side}s", caption, points, [paths, dots, *floors], 260)
