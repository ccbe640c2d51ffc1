apiVersion: v1
kind: Namespace
metadata:
  name: agentconsole-pool
  labels:
    # The stricter levels forbid the unconfined profiles below.
    pod-security.kubernetes.io/enforce: privileged
---
# Each pod enrols as a short-lived machine. When it is stopped, its sessions move to the others.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: daemon
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: agentconsole-daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentconsole-daemon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      # bubblewrap makes namespaces and mounts /proc. That takes this, the two unconfined profiles
      # and procMount.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: Unconfined}
        appArmorProfile: {type: Unconfined}
      containers:
        - name: daemon
          image: agentconsole-daemon
          args: [daemon]
          envFrom:
            - configMapRef: {name: daemon}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            procMount: Unmasked
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: pool, mountPath: /run/pool, readOnly: true}
      volumes:
        - name: pool
          secret: {secretName: pool}
        - name: data
          emptyDir: {sizeLimit: 50Gi}
---
# Daemons only dial out. Agents share the pod's network, so they are kept from private addresses:
# allow here whichever they need, such as the console's or your Git host's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daemon
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ingress-nginx}
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
