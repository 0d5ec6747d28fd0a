"""Records alerts, and then delivers whatever is still owed."""

from datetime import date, timedelta
from uuid import uuid4

from measurement import progress
from measurement.alerts.breakdown import take_note
from measurement.alerts.delivery import channels, send
from measurement.alerts.incidents import Address, assess, describe, in_order, still_open
from measurement.results import tables
from measurement.results.rows import Row
from measurement.results.store import Store, now
from measurement.warehouse.base import Warehouse

_RETRY_FOR = timedelta(days=14)


def alert(warehouse: Warehouse, as_of: date) -> None:
    store = Store(warehouse)
    take_note(store)
    history = warehouse.rows(f"select * from {store.schema}.alerts")
    announced = still_open(history)
    situation, new = assess(store), []

    def record(address: Address, event: str, title: str, body: str) -> None:
        message = {"event": event, "title": title, "body": body, "as_of": as_of}
        new.append({"alert_id": uuid4().hex, **address._asdict(), **message, "raised_at": now()})

    for address, incident in situation.incidents.items():
        if address not in announced:
            title = f"The {_label(address)} needs attention"
            record(address, "opened", title, describe(incident, warehouse.results))
    # An owner is not told that all is well merely because the incident now goes to another.
    unsettled = situation.unexamined | {address[:2] for address in situation.incidents}
    unsettled |= {("last_day", name) for scope, name in unsettled if scope == "source"}
    for address in sorted(announced, key=str):
        if address[:2] not in unsettled:
            body = f"As of {as_of}, no results are withheld on account of the {_label(address)}."
            record(address, "resolved", f"Resolved: the {_label(address)}", body)
    store.append(tables.alerts, new)
    _deliver(store, history + new)


def _label(address: Address) -> str:
    labels = {"pipeline": address.name, "last_day": f"last day of the source {address.name}"}
    return labels.get(address.scope, f"{address.scope} {address.name}")


def _deliver(store: Store, alerts: list[Row]) -> None:
    done = store.warehouse.execute(
        f"select alert_id, channel from {store.schema}.deliveries where delivered"
    )
    delivered, project = set(done.rows), store.warehouse.project
    for address, own in in_order(alerts).items():
        for channel, url in channels(project.config, address.owner).items():
            for row, before in zip(own, [own[0], *own], strict=False):
                if (row["alert_id"], channel) in delivered or row["raised_at"] < now() - _RETRY_FOR:
                    continue
                opening = row if row["event"] == "opened" else before
                accepted = send(project, url, row, opening["alert_id"])
                attempt = {"channel": channel, "delivered": accepted, "attempted_at": now()}
                store.append(tables.deliveries, [{"alert_id": row["alert_id"], **attempt}])
                if not accepted:
                    progress.warn(
                        f"An alert could not be sent to URL {channel} of the owner "
                        f"{address.owner}. The next run will try again."
                    )
                    # A resolution must not overtake its alert. Other incidents need not wait.
                    break
