global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The name has an address per replica: Compose's service, or the headless one in Kubernetes.
  - job_name: seqstream
    dns_sd_configs:
      - names: [seqstream]
        type: A
        port: 8000
        refresh_interval: 5s
