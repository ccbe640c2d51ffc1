# PostgreSQL, Redis and the bucket are yours to provide. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agentconsole
resources: [namespace.yaml, server.yaml, worker.yaml, ingress.yaml, network.yaml]
images:
  - {name: agentconsole, newName: registry.example.com/agentconsole, newTag: 0.1.0}
configMapGenerator:
  - name: console
    literals:
      - AGENTCONSOLE_PUBLIC_URL=https://agents.example.com
      # Your pods' range. network.yaml keeps all but the ingress and Prometheus from the servers.
      - AGENTCONSOLE_TRUSTED_PROXIES=10.0.0.0/8
      - AGENTCONSOLE_LOG_FORMAT=json
      - AGENTCONSOLE_LOG_LEVEL=info
secretGenerator:
  - name: console
    envs: [secrets.env]
