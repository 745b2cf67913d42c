apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: metaconductor
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: metaconductor
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: conductor
      enableServiceLinks: false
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
          args: [worker]
          envFrom:
            - configMapRef: {name: conductor}
            - secretRef: {name: conductor}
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
