# PostgreSQL, Airflow and the demo project. docs/operations.md says how to start them.
name: causal-measurement

x-airflow: &airflow
  image: causal-measurement:local
  pull_policy: never
  user: measure
  volumes:
    - measure:/home/measure
  environment:
    WAREHOUSE_URL: &database postgresql://measure:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/measure
    AIRFLOW_HOME: /home/measure/airflow
    AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?set it in .env}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: *database
    AIRFLOW__CORE__DAGS_FOLDER: /home/measure/demo/dags
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/measure/passwords.json
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?set it in .env}

x-service: &service
  <<: *airflow
  restart: unless-stopped
  depends_on:
    setup:
      condition: service_completed_successfully

x-checked: &checked
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: measure
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      interval: 5s
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, measure]

  setup:
    <<: *airflow
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.14-slim
        COPY pyproject.toml README.md /source/
        COPY measurement /source/measurement
        COPY dags /source/dags
        COPY dbt_project /source/dbt_project
        COPY expectations /source/expectations
        RUN pip install --no-cache-dir "/source[postgres]" apache-airflow-providers-postgres
        RUN useradd --create-home measure
    depends_on:
      postgres:
        condition: service_healthy
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        (umask 077; printf '{"admin": "%s"}' "$$AIRFLOW_ADMIN_PASSWORD" > /home/measure/passwords.json)
        test -f /home/measure/demo/measurement.yml ||
          measure demo /home/measure/demo --warehouse-variable WAREHOUSE_URL

  api-server:
    <<: *service
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      <<: *checked
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')

  scheduler:
    <<: *service
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *checked
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *service
    command: [airflow, dag-processor]
    healthcheck:
      <<: *checked
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

volumes:
  postgres:
  measure:
