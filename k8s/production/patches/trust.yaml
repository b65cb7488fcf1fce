# The roles get the authority's certificate, and not the server's key.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: fourfold
          volumeMounts: [{name: tls, mountPath: /etc/nats-tls}]
      volumes:
        - name: tls
          secret: {secretName: nats-tls, items: [{key: ca.crt, path: ca.crt}]}
