# One server, with SQLite on a volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - volume.yaml
patches:
  - target: {kind: Deployment, name: server}
    patch: |
      - op: add
        path: /spec/strategy
        value: {type: Recreate}
      - op: replace
        path: /spec/template/spec/volumes/0
        value: {name: data, persistentVolumeClaim: {claimName: data}}
