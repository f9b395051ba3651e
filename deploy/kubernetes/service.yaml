# Only for scraping: an address per replica, also while it is not ready.
apiVersion: v1
kind: Service
metadata:
  name: seqstream
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8000, targetPort: http}
