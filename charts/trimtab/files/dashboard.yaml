# A Grafana dashboard, which the chart turns into JSON.
uid: trimtab
title: Trimtab
tags: [trimtab]
schemaVersion: 39
refresh: 30s
time: {from: now-3h, to: now}
templating:
  list:
    - name: datasource
      type: datasource
      query: prometheus
    - name: job
      type: query
      datasource: &prometheus {type: prometheus, uid: $datasource}
      query: label_values(trimtab_drift_corrections_total, job)
      refresh: 2
      multi: true
      includeAll: true
    - name: namespace
      type: query
      datasource: *prometheus
      query: label_values(gotk_resource_info{job=~"$job"}, exported_namespace)
      refresh: 2
      multi: true
      includeAll: true
      allValue: .*
panels:
  - id: 1
    title: Leaders
    type: stat
    datasource: *prometheus
    gridPos: {x: 0, "y": 0, w: 4, h: 4}
    fieldConfig: {defaults: {noValue: "0", color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: sum(leader_election_master_status{job=~"$job"})
        instant: true
  - id: 2
    title: Objects
    type: stat
    datasource: *prometheus
    gridPos: {x: 4, "y": 0, w: 5, h: 4}
    fieldConfig: {defaults: {noValue: "0", color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: count(gotk_resource_info{job=~"$job",exported_namespace=~"$namespace"})
        instant: true
  - id: 3
    title: Not ready
    type: stat
    datasource: *prometheus
    gridPos: {x: 9, "y": 0, w: 5, h: 4}
    fieldConfig: {defaults: {noValue: "0", color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: count(gotk_resource_info{job=~"$job",exported_namespace=~"$namespace",ready!="True",suspended="false"})
        instant: true
  - id: 4
    title: Stalled
    type: stat
    datasource: *prometheus
    gridPos: {x: 14, "y": 0, w: 5, h: 4}
    fieldConfig: {defaults: {noValue: "0", color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: count(gotk_resource_info{job=~"$job",exported_namespace=~"$namespace",stalled="true"})
        instant: true
  - id: 5
    title: Suspended
    type: stat
    datasource: *prometheus
    gridPos: {x: 19, "y": 0, w: 5, h: 4}
    fieldConfig: {defaults: {noValue: "0", color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: count(gotk_resource_info{job=~"$job",exported_namespace=~"$namespace",suspended="true"})
        instant: true
  - id: 6
    title: Objects that are not ready
    type: table
    datasource: *prometheus
    gridPos: {x: 0, "y": 4, w: 24, h: 7}
    transformations:
      - id: organize
        options:
          excludeByName: {Time: true, Value: true}
          renameByName: {customresource_kind: kind, exported_namespace: namespace}
    targets:
      - refId: A
        expr: max by (customresource_kind, exported_namespace, name, revision, stalled, suspended) (gotk_resource_info{job=~"$job",exported_namespace=~"$namespace",ready!="True"})
        instant: true
        format: table
  - id: 7
    title: Release actions
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 11, w: 8, h: 7}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        expr: sum by (action, reason) (increase(trimtab_release_actions_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "{{action}}: {{reason}}"
  - id: 8
    title: Passes
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 11, w: 8, h: 7}
    fieldConfig: {defaults: {unit: ops, min: 0}}
    targets:
      - refId: A
        expr: sum by (controller, result) (rate(controller_runtime_reconcile_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "{{controller}}: {{result}}"
  - id: 9
    title: Pass time, 95th percentile
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 11, w: 8, h: 7}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: histogram_quantile(0.95, sum by (controller, le) (rate(controller_runtime_reconcile_time_seconds_bucket{job=~"$job"}[$__rate_interval])))
        legendFormat: "{{controller}}"
  - id: 10
    title: Queue depth
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 18, w: 8, h: 7}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        expr: sum by (name) (workqueue_depth{job=~"$job"})
        legendFormat: "{{name}}"
  - id: 11
    title: Queue wait, 95th percentile
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 18, w: 8, h: 7}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: histogram_quantile(0.95, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{job=~"$job"}[$__rate_interval])))
        legendFormat: "{{name}}"
  - id: 12
    title: Oldest running pass
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 18, w: 8, h: 7}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: max by (name) (workqueue_longest_running_processor_seconds{job=~"$job"})
        legendFormat: "{{name}}"
  - id: 13
    title: Busiest objects, share of time in a pass
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 25, w: 8, h: 7}
    fieldConfig: {defaults: {unit: percentunit, min: 0}}
    targets:
      - refId: A
        expr: topk(10, sum by (kind, exported_namespace, name) (rate(gotk_reconcile_duration_seconds_sum{job=~"$job",exported_namespace=~"$namespace"}[$__rate_interval])))
        legendFormat: "{{kind}} {{exported_namespace}}/{{name}}"
  - id: 14
    title: Render time, 95th percentile
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 25, w: 8, h: 7}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: histogram_quantile(0.95, sum by (le) (rate(trimtab_render_duration_seconds_bucket{job=~"$job"}[$__rate_interval])))
        legendFormat: "helm"
  - id: 15
    title: Drift corrections
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 25, w: 8, h: 7}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        expr: sum(increase(trimtab_drift_corrections_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "objects"
  - id: 16
    title: API requests
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 32, w: 6, h: 7}
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (method, code) (rate(rest_client_requests_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "{{method}} {{code}}"
  - id: 17
    title: Status conflicts and dropped notifications
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 6, "y": 32, w: 6, h: 7}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        expr: sum(increase(trimtab_status_conflicts_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "status conflicts"
      - refId: B
        expr: sum(increase(trimtab_notifications_dropped_total{job=~"$job"}[$__rate_interval]))
        legendFormat: "dropped notifications"
  - id: 18
    title: CPU, without Helm
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 12, "y": 32, w: 6, h: 7}
    fieldConfig: {defaults: {unit: percentunit, min: 0}}
    targets:
      - refId: A
        expr: rate(process_cpu_seconds_total{job=~"$job"}[$__rate_interval])
        legendFormat: "{{pod}}"
  - id: 19
    title: Memory, without Helm
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 18, "y": 32, w: 6, h: 7}
    fieldConfig: {defaults: {unit: bytes, min: 0}}
    targets:
      - refId: A
        expr: process_resident_memory_bytes{job=~"$job"}
        legendFormat: "{{pod}}"
