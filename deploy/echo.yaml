# In these manifests a value that is wholly a $word is filled in by capsim, as data and never as text.
apiVersion: apps/v1
kind: Deployment
metadata: {name: $name, namespace: $namespace}
spec:
  replicas: $replicas
  strategy: {type: Recreate} # a full node has no room for a surge
  selector:
    matchLabels: {app: $name}
  template:
    metadata:
      labels: {app: $name}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: $grace_period
      containers:
        - name: $container
          image: $image
          command: [python, -m, capsim.services.echo]
          env: [{name: CAPSIM_CONFIG, value: $config}]
          ports: [{name: metrics, containerPort: 8080}]
          resources: $resources
          readinessProbe: # it skips the queue; a scenario's own probes take its place
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: $startup
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata: {name: $name, namespace: $namespace}
spec:
  type: NodePort
  selector: {app: $name}
  ports: [{name: http, port: 80, targetPort: metrics, nodePort: 30080}]
