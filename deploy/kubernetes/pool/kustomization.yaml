# A pool of daemons. It needs only the console's address, so it may be in another cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agentconsole-pool
resources: [daemons.yaml]
images:
  - {name: agentconsole-daemon, newName: registry.example.com/agentconsole-daemon, newTag: 0.1.0}
configMapGenerator:
  - name: daemon
    literals:
      - AGENTCONSOLE_DAEMON_SERVER=https://agents.example.com
      - AGENTCONSOLE_DAEMON_TOKEN_FILE=/run/pool/token
      # For running turns to end: ten seconds less than the pod is given to stop.
      - AGENTCONSOLE_GRACE_SECONDS=50
      - AGENTCONSOLE_LOG_FORMAT=json
secretGenerator:
  - name: pool
    envs: [secrets.env]
