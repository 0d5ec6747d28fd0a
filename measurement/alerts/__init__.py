"""Tells owners when something of theirs breaks, and when it is mended.

Each run compares the incidents that the stored results show with those that have been announced,
and announces the difference. So a crash at any point delays an alert, and never loses one.
"""

from measurement.alerts.breakdown import alerting_on_breakdown
from measurement.alerts.outbox import alert

__all__ = ["alert", "alerting_on_breakdown"]
