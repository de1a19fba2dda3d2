apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
  namespace: shop
spec:
  limits:
  - type: Container
    defaultRequest:
      cpu: 50m
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  selector:
    matchLabels:
      app: web
  podManagementPolicy: Parallel
  template:
    metadata:
      labels:
        app: web
        lifecycle: production
      annotations:
        sidecar.istio.io/inject: "true"
        sidecar.istio.io/proxyCPU: 300m
    spec:
      securityContext:
        runAsUser: 1000
      terminationGracePeriodSeconds: 45
      initContainers:
      - name: logs
        restartPolicy: Always
      containers:
      - name: web
        ports:
        - containerPort: 80
        resources:
          requests: {cpu: 500m}
          limits:
            cpu: 2
        livenessProbe:
          tcpSocket:
            port: 80
        startupProbe:
          tcpSocket:
            port: 80
          initialDelaySeconds: 40
          periodSeconds: 4
        lifecycle:
          preStop:
            sleep:
              seconds: 20
  volumeClaimTemplates:
  - metadata: {name: data, labels: {app: web}}
    spec: {resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels:
    tier: front
spec:
  ports:
  - name: http
    port: 80
  selector:
    app: web
  sessionAffinity: ClientIP
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: web
spec:
  selector:
    matchLabels:
      tier: front
  endpoints:
  - port: http
    interval: 10s
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: shop
spec:
  maxReplicas: 9
  scaleTargetRef:
    kind: StatefulSet
    name: web
  minReplicas: "3"
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 55}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
