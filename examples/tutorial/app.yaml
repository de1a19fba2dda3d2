apiVersion: apps/v1
kind: Deployment
metadata: {name: assistant}
spec:
  selector:
    matchLabels: {app: assistant}
  template:
    metadata:
      labels: {app: assistant}
    spec:
      containers:
        - name: assistant
          image: example.com/assistant:1.0
          resources:
            requests: {cpu: 500m}
            limits: {cpu: 500m}
          ports: [{name: http, containerPort: 8080}, {name: health, containerPort: 8081}]
          readinessProbe:
            httpGet: {path: /ready, port: health}
            initialDelaySeconds: 10
            periodSeconds: 2
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: assistant}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: assistant}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
