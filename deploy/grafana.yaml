apiVersion: v1
kind: ConfigMap
metadata: {name: grafana, namespace: $namespace}
data:
  datasources.yaml: |
    apiVersion: 1
    datasources:
      - name: Prometheus
        uid: prometheus
        type: prometheus
        access: proxy
        url: http://prometheus:9090
        isDefault: true
        jsonData: {timeInterval: 5s}
  providers.yaml: |
    apiVersion: 1
    providers:
      - {name: capsim, type: file, options: {path: /dashboards}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: grafana-dashboards, namespace: $namespace}
data: {capsim.json: $dashboard}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana, namespace: $namespace}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: grafana}
  template:
    metadata:
      labels: {app: grafana}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: grafana
          image: docker.io/grafana/grafana:13.2.0
          env: # anyone who can reach 127.0.0.1 may look, and nobody can log in
            - {name: GF_AUTH_ANONYMOUS_ENABLED, value: "true"}
            - {name: GF_AUTH_DISABLE_LOGIN_FORM, value: "true"}
            - {name: GF_AUTH_BASIC_ENABLED, value: "false"}
            - {name: GF_ANALYTICS_REPORTING_ENABLED, value: "false"}
            - {name: GF_ANALYTICS_CHECK_FOR_UPDATES, value: "false"}
            # Updating the bundled Prometheus plugin unloads it, and then fails on the read-only filesystem.
            - {name: GF_PLUGINS_PREINSTALL_AUTO_UPDATE, value: "false"}
            - {name: GF_PLUGINS_PREINSTALL_DISABLED, value: "true"}
            - {name: GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH, value: /dashboards/capsim.json}
          ports: [{name: http, containerPort: 3000}]
          resources:
            requests: {cpu: 10m, memory: 256Mi}
          readinessProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - {name: config, mountPath: /etc/grafana/provisioning/datasources/capsim.yaml, subPath: datasources.yaml}
            - {name: config, mountPath: /etc/grafana/provisioning/dashboards/capsim.yaml, subPath: providers.yaml}
            - {name: dashboards, mountPath: /dashboards}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            runAsNonRoot: true
            runAsUser: 472
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: config, configMap: {name: grafana}}
        - {name: dashboards, configMap: {name: grafana-dashboards}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: grafana, namespace: $namespace}
spec:
  type: NodePort
  selector: {app: grafana}
  ports: [{name: http, port: 3000, targetPort: http, nodePort: 30030}]
