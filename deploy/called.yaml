# The address of a service that echo calls. Its pods are those of echo.yaml.
apiVersion: v1
kind: Service
metadata: {name: $name, namespace: $namespace, labels: {capsim/called: "true"}}
spec:
  selector: {app: $name}
  ports: [{name: http, port: 80, targetPort: metrics}]
