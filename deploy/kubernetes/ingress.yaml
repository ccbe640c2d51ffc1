apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: console
  # For ingress-nginx. Another controller needs the same three settings in its own words.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 70m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "180"
    # Paths can hold sign-in links.
    nginx.ingress.kubernetes.io/enable-access-log: "false"
spec:
  ingressClassName: nginx
  tls:
    - {hosts: [agents.example.com], secretName: console-tls}
  rules:
    - host: agents.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: server, port: {name: http}}
