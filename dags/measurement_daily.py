"""The daily Airflow DAG, for the project in the folder that MEASUREMENT_PROJECT names."""

import os

from measurement.pipeline.airflow import daily_dag

dag = daily_dag(os.environ.get("MEASUREMENT_PROJECT", "."))
