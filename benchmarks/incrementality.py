"""An incrementality study from nothing on DuckDB, with the default three kernels, 20 opportunities
a unit, a logged chance of winning, and an attribute of three levels.

python benchmarks/incrementality.py [OPPORTUNITIES [SITES [FOLDER]]]

With SITES, a second attribute has that many levels, and each gets a value of its own.
"""

import sys

from workloads import run_study

BIDS = """select * exclude (luck), submitted and luck < win_probability as won,
        case when won then 0.004 * random() end as cost
    from (
        select 'o-' || range as opportunity_id, 'ads' as campaign_id,
            'user-' || cast(floor({n} / 20 * random() ^ 1.4) as int) as unit_id,
            timestamp '2026-03-01' + to_seconds(floor(28 * 86400 * random())) as occurred_at,
            random() < 0.8 as submitted, 0.8::double as submit_probability,
            0.05 + 0.5 * random() as win_probability, random() as luck,
            ['banner', 'native', 'video'][1 + cast(floor(3 * random()) as int)] as format,
            'site-' || cast(floor({sites} * random() ^ 2) as int) as site
        from range({n})
    )"""
ORDERS = """select unit_id, 'order' as event, 60 * random() as value,
        occurred_at + to_seconds(floor(-43200 * ln(random()))) as occurred_at
    from '{folder}/bids.parquet'
    where random() < 0.01 + case when won then 0.004 * (1 + hash(site) % 4) else 0 end"""


def settings(*attributes):
    study = {"kind": "incrementality", "start": "2026-03-01", "end": "2026-03-28"}
    study |= {"metrics": ["revenue"], "attributes": ["format", *attributes]}
    return {
        "metrics": {"revenue": {"event": "order", "aggregate": "sum"}},
        "studies": {"ads": study},
    }


def main(count="1e8", sites="0", folder=None):
    run_study(
        f"{int(float(count)):,} opportunities, {int(sites):,} sites",
        {"bids": BIDS, "events": ORDERS},
        settings(*["site"] * (sites != "0")),
        ["2026-03-28"],
        folder,
        n=int(float(count)),
        sites=sites,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
