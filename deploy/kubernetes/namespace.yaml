apiVersion: v1
kind: Namespace
metadata:
  name: agentconsole
  labels:
    pod-security.kubernetes.io/enforce: restricted
