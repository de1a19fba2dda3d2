# Stands in for KEDA during a run with metric delivery. capsim registers its APIService once it has a certificate.
apiVersion: v1
kind: ServiceAccount
metadata: {name: $name, namespace: $namespace}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: $name, namespace: $namespace}
rules:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [$deployment], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: $name, namespace: $namespace}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $name}
subjects: [{kind: ServiceAccount, name: $name, namespace: $namespace}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: $name, namespace: $namespace}
data: {config.json: $config}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: $name, namespace: $namespace}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: $name}
  template:
    metadata:
      labels: {app: $name}
      annotations: {capsim/config-hash: $config_hash} # new settings restart the pod
    spec:
      serviceAccountName: $name
      containers:
        - name: adapter
          image: $image
          command: [python, -m, capsim.services.adapter]
          volumeMounts: [{name: config, mountPath: /config, readOnly: true}, {name: keys, mountPath: /keys}]
          ports: [{name: http, containerPort: 8080}, {name: https, containerPort: 8443}]
          resources:
            requests: {cpu: 10m, memory: 96Mi} # as the scaler, whose place on the node it takes
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 10
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes: [{name: config, configMap: {name: $name}}, {name: keys, emptyDir: {medium: Memory}}]
---
apiVersion: v1
kind: Service
metadata: {name: $name, namespace: $namespace}
spec:
  selector: {app: $name}
  ports: [{name: http, port: 80, targetPort: http}, {name: https, port: 443, targetPort: https}]
