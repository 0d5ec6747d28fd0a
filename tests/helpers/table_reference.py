"""Prints docs/tables.md, from the comments that the columns carry in the warehouse."""

from measurement.results.views import views

SHARED = ("study", "as_of", "run_id")
OPENING = (
    "# Tables\n\n"
    "Every view in the schema `results`. [Results](results.md) says which run each shows.\n"
    "A `*_history` view has the columns of the view that it is named after. Beside those below,\n"
    "every view has `study`, `as_of` (the last whole day included) and `run_id`, which joins to\n"
    "`runs`. But `alerts` has neither `study` nor `run_id`, `calibrations` has no `run_id`, and\n"
    "`source_profiles` has no `study`.\n"
)


def page():
    parts = [OPENING]
    for name, view in sorted(views("").items()):
        if not name.endswith("_history"):
            own = (
                f"| {column} | {text} |\n"
                for column, text in view.comments.items()
                if column not in SHARED
            )
            parts.append(f"## {name}\n\n| Column | Meaning |\n|---|---|\n{''.join(own)}")
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
