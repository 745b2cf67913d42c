apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: metaconductor
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
