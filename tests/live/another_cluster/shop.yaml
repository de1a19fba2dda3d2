# A user's service, with metrics and names of its own. The test sets the image, for its Python.
apiVersion: v1
kind: ConfigMap
metadata: {name: scaler, namespace: shop} # the user's, whatever its name suggests
data:
  app.py: |
    import os, signal, time
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    served = priced = 0
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            global priced
            if self.path.startswith("/price?"):  # with its three metrics, as docs/how-to/live.md has it
                priced += 1
                return self.answer(200)
            cpu = time.process_time()
            metrics = {"orders_total": served, "cpu_total": cpu, "process_cpu_seconds_total": cpu}
            metrics |= {"http_requests_total": priced, "http_request_duration_seconds_count": priced}
            self.answer(200, "".join(f"{name} {value}\n" for name, value in metrics.items()))
        def do_POST(self):
            global served
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if (self.path, body, self.headers["X-Shop"]) != ("/order", b'{"note": "$(HOME) $name"}', "7"):
                return self.answer(400)
            if self.headers["Authorization"] != "Bearer sesame":
                return self.answer(401)
            served += 1
            until = time.thread_time() + 0.003
            while time.thread_time() < until:
                pass
            self.answer(201)
        def answer(self, status, text=""):
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())
        def log_message(self, *_):
            pass
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    ThreadingHTTPServer(("", 8000), Handler).serve_forever()
---
apiVersion: v1
kind: Secret
metadata: {name: load-test, namespace: shop}
stringData: {token: "Bearer sesame\n"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
        - name: web
          image: IMAGE
          command: [python, /shop/app.py]
          ports: [{name: web, containerPort: 8000}]
          resources: {requests: {cpu: 80m}, limits: {cpu: 80m}}
          readinessProbe: {tcpSocket: {port: web}, periodSeconds: 2, failureThreshold: 10}
          volumeMounts: [{name: app, mountPath: /shop}]
      volumes: [{name: app, configMap: {name: scaler}}]
---
apiVersion: v1
kind: Service
metadata: {name: checkout, namespace: shop}
spec:
  selector: {app: checkout}
  ports: [{port: 80, targetPort: web}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout.v2, namespace: shop, annotations: {team: shop}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 2
  maxReplicas: 6
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 10}}
