apiVersion: v1
kind: Namespace
metadata:
  name: capsim
  labels:
    pod-security.kubernetes.io/enforce: restricted
