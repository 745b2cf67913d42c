apiVersion: v1
kind: Namespace
metadata:
  name: metaconductor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# It has no rights in this namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: conductor
  namespace: metaconductor
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
  namespace: metaconductor
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: metaconductor
      app.kubernetes.io/component: server
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: conductor
      enableServiceLinks: false # or the Service below would set CONDUCTOR_PORT and the like
      terminationGracePeriodSeconds: 35 # longer than drain_seconds
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: conductor
          image: metaconductor
          args: [serve]
          envFrom:
            - configMapRef: {name: conductor}
            - secretRef: {name: conductor}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Plain HTTP. For callers outside the cluster, put an Ingress or a Gateway with TLS in front.
apiVersion: v1
kind: Service
metadata:
  name: conductor
  namespace: metaconductor
spec:
  selector:
    app.kubernetes.io/name: metaconductor
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 8000, targetPort: http}
