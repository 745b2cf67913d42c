# Name your two images and your model here. docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sandboxes.yaml
  - server.yaml
configMapGenerator:
  - name: conductor
    namespace: metaconductor
    literals:
      - CONDUCTOR_MODEL=your-model
      - CONDUCTOR_IMAGE=registry.example.com/metaconductor-sandbox:1
      - CONDUCTOR_SANDBOX=kubernetes
      - CONDUCTOR_KUBERNETES__NAMESPACE=metaconductor-sandboxes
images:
  - name: metaconductor
    newName: registry.example.com/metaconductor
    newTag: "1"
