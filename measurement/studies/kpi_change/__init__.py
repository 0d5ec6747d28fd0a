"""Why a KPI moved: the mix of traffic, and the rest."""
