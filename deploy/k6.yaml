apiVersion: v1
kind: ConfigMap
metadata: {name: $name, namespace: $namespace}
data: {request.json: $request} # and the files of the load
---
apiVersion: batch/v1
kind: Job
metadata: {name: $name, namespace: $namespace}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: $deadline # capsim keeps extending it
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app: $name}
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named k6 would set K6_* variables
      containers:
        - name: k6
          image: docker.io/grafana/k6:1.8.1
          args: $arguments
          env: # not inline, where Kubernetes would expand a $(NAME) in the user's URL or body
            - name: REQUEST
              valueFrom:
                configMapKeyRef: {name: $name, key: request.json}
          resources:
            requests: $requests
          volumeMounts: [{name: load, mountPath: /load, readOnly: true}]
          securityContext:
            runAsNonRoot: true
            runAsUser: 12345
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes: [{name: load, configMap: {name: $name}}]
