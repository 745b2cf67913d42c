# Two servers and a worker. The Secret `conductor` must hold CONDUCTOR_DATABASE_URL and CONDUCTOR_FILES_URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - worker.yaml
replicas:
  - {name: server, count: 2}
  - {name: worker, count: 1}
replacements:
  - source: {kind: Deployment, name: server, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment, name: worker}
        fieldPaths: [spec.template.spec.containers.0.image]
patches:
  # Without these, each pod would quietly keep runs of its own. With this, it doesn't start.
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env
        value:
          - name: CONDUCTOR_DATABASE_URL
            valueFrom: {secretKeyRef: {name: conductor, key: CONDUCTOR_DATABASE_URL}}
          - name: CONDUCTOR_FILES_URL
            valueFrom: {secretKeyRef: {name: conductor, key: CONDUCTOR_FILES_URL}}
