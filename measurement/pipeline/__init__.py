"""The daily steps: build, check, estimate, publish, alert. The runner and the DAG share them."""
