"""The daily profiles' tables."""

from sqlalchemy import BigInteger, Column, Date, Double, Table, Text

from measurement.results.definitions import columns, details, metadata


def _statistics() -> list[Column[object]]:
    return [
        *columns(Date, day="In the project's time zone; NULL for rows that have no time."),
        *columns(BigInteger, n_rows="Rows.", n_units="Distinct units, series, spots or auctions."),
        *columns(
            Double,
            repeat_share="The share of rows that repeat another exactly, or repeat its event_id.",
            empty_share="The share of values that are empty. For bids, of the wins' costs.",
            zero_share="The share that are zero.",
            lower_quartile="Of the values that are not zero, as are the next two.",
            median="Their median.",
            upper_quartile="Their upper quartile.",
            largest="The largest value.",
            sampled_share="The share of units that the distinct counts, shares and quartiles are "
            "estimated from. It is 1 for a source of up to a million rows.",
        ),
    ]


source_profiles = Table(
    "source_profiles",
    metadata,
    *columns(
        Text,
        source="The source's name.",
        topic="The event, experiment or campaign; NULL where the role has none.",
    ),
    *_statistics(),
    *columns(
        Double,
        smallest="The smallest value.",
        total="The sum of the values.",
        day_covered="The share of a usual day's rows that fall in the hours that have rows.",
        wins="For bids, those that won.",
        expected_wins="For bids, the summed chance of winning of those that were submitted.",
        volume="The rows that count; for traffic, the sum of their volume.",
        usual_volume="The volume that the days around and the weekday would suggest.",
        usual_median="The median that the days around would suggest.",
        volume_in_dip="In a dip that the feed came back from, the volume over the usual. This and "
        "the next seven are 1 on an ordinary day, and NULL if no study reads the topic.",
        volume_since_fall="The same, after a fall that the feed has not come back from.",
        last_day_loaded="The same, for the feed's last day.",
        copies_per_row="On a day with unusual repeats, the rows for each distinct row.",
        value_factor="The factor by which all values changed at once.",
        values_kept="Where values turned zero or empty, the share of the usual ones that remain.",
        largest_factor="An improbably large value, over the largest of a typical day.",
        wins_logged="Where wins are short, those logged over those expected.",
    ),
    *columns(
        Text,
        note="holiday, real or excluded, where one of these accounts for the day.",
        suspect="The checks that the day fails; NULL if none.",
    ),
    *columns(Date, as_of="The last day that was judged."),
    *columns(Text, run_id="One of the runs that took the profile."),
    *columns(BigInteger, run_number="That of the run."),
    info={"latest_only": "sources"},
)

arm_profiles = details(
    "arm_profiles",
    *columns(Text, source="The source's name.", topic="The event.", treatment="The arm."),
    *_statistics(),
    *columns(BigInteger, hours="The hours of the day that have rows."),
    *columns(
        Double,
        volume_vs_arms="In an outage of this arm, its rows over what the other arms' would "
        "suggest. It is 1 on an ordinary day.",
    ),
)
