# Any pod in AGENTCONSOLE_TRUSTED_PROXIES that reached a server could name its own client address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: console
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agentconsole}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [ingress-nginx, monitoring]}
      ports:
        - port: http
