apiVersion: 1
providers:
  - name: seqstream
    type: file
    options:
      path: /etc/grafana/dashboards
