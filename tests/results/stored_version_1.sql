-- Results as release 0.1.0 stores them. Every later release must open this; never edit it.
create schema results_store;
create table results_store.estimates ("study" text, "kind" text, "metric" text, "treatment" text, "segment" text, "estimand" text, "method" text, "is_headline" boolean, "estimate" double precision, "std_error" double precision, "ci_lower" double precision, "ci_upper" double precision, "p_value" double precision, "interval_kind" text, "baseline" double precision, "relative_lift" double precision, "relative_ci_lower" double precision, "relative_ci_upper" double precision, "n_treated" bigint, "n_control" bigint, "variance_reduction" double precision, "evidence" text, "status" text, "reason" text, "as_of" date, "run_id" text);
insert into results_store.estimates values
('checkout', 'experiment', 'revenue', 'new', 'all', 'overall', 'unadjusted', false, 0.6845026587425664, 2.0745236337443416, -3.389855001604043, 4.758860319089176, 0.741550023652667, 'fixed', 21.681366906474825, 0.031571010337828366, -0.1428199364708277, 0.2448063675864881, 322, 278, 0.0, 'randomised', 'ok', null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'revenue', 'new', 'all', 'overall', 'cuped', true, 0.6713526812225791, 2.078354666668666, -3.4105457845877987, 4.753251147032957, 0.7467939471948275, 'fixed', 21.688424061077217, 0.030954424320179693, -0.14367759181513928, 0.24437944696092406, 322, 278, -0.003696820084915009, 'randomised', 'ok', null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'revenue', 'new', 'all', 'overall', 'unadjusted', false, 0.633850484829523, 2.0735509788789357, -3.4385988528786804, 4.706299822537726, 0.7599535267161119, 'fixed', 21.681366906474825, 0.029234802748540397, -0.14487466565411702, 0.24210074849638094, 322, 278, 0.0, 'randomised', 'ok', null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'revenue', 'new', 'all', 'overall', 'cuped', true, 0.6213908152185167, 2.077998385697929, -3.4598102485038478, 4.702591878940881, 0.7650202389977105, 'fixed', 21.68805359583273, 0.028651294708065198, -0.14576049820533887, 0.2417708164859198, 322, 278, -0.004294253020113548, 'randomised', 'ok', null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057');
create table results_store.checks ("study" text, "suite" text, "check_name" text, "subject" text, "source" text, "status" text, "observed" double precision, "expected" text, "assumption" text, "detail" text, "waiver" text, "owner" text, "as_of" date, "run_id" text);
insert into results_store.checks values
('checkout', 'assignments', 'has_rows', 'log', 'log', 'passed', 600.0, 'at least 1', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'has_rows', 'orders', 'orders', 'passed', 6000.0, 'at least 1', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'assignments', 'missing_keys', 'log', 'log', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'units_assigned', 'all', null, 'passed', 600.0, 'at least 1', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'units_in_two_arms', 'all', null, 'passed', 0.0, 'at most 0.01', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'sample_ratio', 'all', null, 'passed', 0.7108601256784397, 'at least 0.003', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'event_occurs', 'purchase', null, 'passed', 1.0, 'at least 1', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'missing_keys', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'missing_values', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'fresh', 'orders', 'orders', 'passed', 0.0, 'at most 0', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'fresh', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'events', 'covers_start', 'orders', 'orders', 'passed', 0.0, 'at most 2', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'ids_match', 'purchase', null, 'passed', 2209.0, 'at least 1', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'pre_period_balance', 'pre-period revenue in new', null, 'passed', 0.5627237629312873, 'at least 0.001', 'design', null, null, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'assignments', 'has_rows', 'log', 'log', 'passed', 600.0, 'at least 1', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'has_rows', 'orders', 'orders', 'passed', 5950.0, 'at least 1', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'assignments', 'missing_keys', 'log', 'log', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'units_assigned', 'all', null, 'passed', 600.0, 'at least 1', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'units_in_two_arms', 'all', null, 'passed', 0.0, 'at most 0.01', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'sample_ratio', 'all', null, 'passed', 0.7108601256784397, 'at least 0.003', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'event_occurs', 'purchase', null, 'passed', 1.0, 'at least 1', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'missing_keys', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'missing_values', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0.05', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'fresh', 'orders', 'orders', 'passed', 0.0, 'at most 0', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'fresh', 'purchase in orders', 'orders', 'passed', 0.0, 'at most 0', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'covers_start', 'orders', 'orders', 'passed', 0.0, 'at most 2', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'ids_match', 'purchase', null, 'passed', 2194.0, 'at least 1', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'pre_period_balance', 'pre-period revenue in new', null, 'passed', 0.442130280364642, 'at least 0.001', 'design', null, null, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'events', 'readable', 'orders', 'orders', 'failed', 0.0, 'at least 1', 'design', 'sources.orders: No file matches ''orders.csv'' in /srv/shop. Correct its `file`.', null, null, '2026-03-16', '33e64f9539c24b708770410c753c62cc');
create table results_store.exclusions ("study" text, "source" text, "reason" text, "n_rows" bigint, "n_units" bigint, "as_of" date, "run_id" text);
insert into results_store.exclusions values
('checkout', 'log', 'included', 600, 600, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'orders', 'outside_dates', 1592, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'orders', 'outside_windows', 2199, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'orders', 'included', 2209, null, '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'log', 'included', 600, 600, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'orders', 'outside_dates', 1573, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'orders', 'outside_windows', 2183, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'orders', 'included', 2194, null, '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057');
create table results_store.runs ("study" text, "kind" text, "status" text, "reason" text, "computed_by" text, "batch_id" text, "config" text, "config_hash" text, "package_version" text, "code_version" text, "source_watermarks" text, "seed" bigint, "started_at" timestamp, "finished_at" timestamp, "as_of" date, "run_id" text);
insert into results_store.runs values
('checkout', 'experiment', 'published', null, 'b3af08a722dd4ad2b8e2571a3aeef7fc', 'e8f5defbf58e49daaac22046dafcb568', '{"timezone": "UTC", "study": {"kind": "experiment", "metrics": ["revenue"], "control": "old", "start": "2026-03-01", "end": "2026-03-10", "window_days": 3, "pre_days": 7}, "metrics": {"revenue": {"event": "purchase", "aggregate": "sum"}}, "sources": {"log": {"role": "assignments", "file": "log.csv"}, "orders": {"role": "events", "file": "orders.csv"}}}', '7e24440e53610bbc', '0.1.0', 'a01e414ffc86081d', '{"log": {"rows": 600, "latest": "2026-03-10T23:52:49+00:00", "used": true, "selection": "1adfa5f319331c2d", "rows_in_period": 600, "checksum": "11433b92b854e888"}, "orders": {"rows": 6000, "latest": "2026-03-14T23:46:59+00:00", "used": true, "selection": "a87d05acead9ed87", "rows_in_period": 4408, "checksum": "9d1b7a8cb5d8a95b"}}', 2201664252, '2027-01-02 06:21:44.913451', '2027-01-02 06:21:50.758221', '2026-03-14', 'b3af08a722dd4ad2b8e2571a3aeef7fc'),
('checkout', 'experiment', 'published', null, '83b9a13cfc2346cb9cf8db6b72f16057', '60662986b3de47c199cfed847de5e730', '{"timezone": "UTC", "study": {"kind": "experiment", "metrics": ["revenue"], "control": "old", "start": "2026-03-01", "end": "2026-03-10", "window_days": 3, "pre_days": 7}, "metrics": {"revenue": {"event": "purchase", "aggregate": "sum"}}, "sources": {"log": {"role": "assignments", "file": "log.csv"}, "orders": {"role": "events", "file": "orders.csv"}}}', '7e24440e53610bbc', '0.1.0', 'a01e414ffc86081d', '{"log": {"rows": 600, "latest": "2026-03-10T23:52:49+00:00", "used": true, "selection": "1adfa5f319331c2d", "rows_in_period": 600, "checksum": "11433b92b854e888"}, "orders": {"rows": 5950, "latest": "2026-03-15T23:57:18+00:00", "used": true, "selection": "a87d05acead9ed87", "rows_in_period": 4377, "checksum": "139ddb0b48e52331"}}', 2201664252, '2027-01-02 06:21:50.948071', '2027-01-02 06:21:54.185390', '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057'),
('checkout', 'experiment', 'refused', 'sources.orders: No file matches ''orders.csv'' in /srv/shop. Correct its `file`.', null, 'e9d878ed03fb47ee85020d6f18ecabc2', '{"timezone": "UTC", "study": {"kind": "experiment", "metrics": ["revenue"], "control": "old", "start": "2026-03-01", "end": "2026-03-10", "window_days": 3, "pre_days": 7}, "metrics": {"revenue": {"event": "purchase", "aggregate": "sum"}}, "sources": {"log": {"role": "assignments", "file": "log.csv"}, "orders": {"role": "events", "file": "orders.csv"}}}', '7e24440e53610bbc', '0.1.0', 'a01e414ffc86081d', '{}', 2201664252, '2027-01-02 06:21:54.386566', '2027-01-02 06:21:57.326972', '2026-03-16', '33e64f9539c24b708770410c753c62cc');
create table results_store.restatements ("study" text, "metric" text, "treatment" text, "segment" text, "estimand" text, "method" text, "status" text, "previous_status" text, "estimate" double precision, "previous_estimate" double precision, "cause" text, "detail" text, "previous_run_id" text, "previous_as_of" date, "as_of" date, "run_id" text);
insert into results_store.restatements values
('checkout', 'revenue', 'new', 'all', 'overall', 'cuped', 'ok', 'ok', 0.6213908152185167, 0.6713526812225791, 'late rows', 'orders has 31 fewer rows.', 'b3af08a722dd4ad2b8e2571a3aeef7fc', '2026-03-14', '2026-03-15', '83b9a13cfc2346cb9cf8db6b72f16057');
create table results_store.alerts ("alert_id" text, "scope" text, "name" text, "event" text, "owner" text, "title" text, "body" text, "as_of" date, "raised_at" timestamp);
insert into results_store.alerts values
('8f079ff720f04d718be5419a28b024d5', 'source', 'orders', 'opened', null, 'The source orders needs attention', 'What failed:
- readable (observed 0, expected at least 1): sources.orders: No file matches ''orders.csv'' in /srv/shop. Correct its `file`.

Withheld:
- checkout: no results for 2026-03-16; any earlier ones still stand

To look further:
select study, runs.status, reason, check_name, observed, expected from results.runs left join (select * from results.check_history where status = ''failed'') as checks using (study, run_id) where run_id in (''33e64f9539c24b708770410c753c62cc'')', '2026-03-16', '2027-01-02 06:21:57.337683');
create table results_store.deliveries ("alert_id" text, "channel" text, "delivered" boolean, "attempted_at" timestamp);
create table results_store.versions ("version" bigint);
insert into results_store.versions values
(1);
