# kubectl apply -k deploy
# It needs KEDA, torc's image, and a Secret named torc. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: torc

resources:
  - kubernetes/broker.yaml
  - kubernetes/work.yaml
  - kubernetes/runners.yaml
  - kubernetes/supervisor.yaml
  - kubernetes/dashboard.yaml
  - kubernetes/prometheus.yaml
  - kubernetes/network-policy.yaml

images:
  - name: torc
    newName: torc  # Where you pushed the image of deploy/Dockerfile.
    newTag: 0.1.0

configMapGenerator:
  - name: start-broker
    files: [start-broker.sh]
  - name: prometheus
    files: [monitoring/prometheus.yml, monitoring/alerts.yml]

patches:
  - path: kubernetes/unprivileged.yaml
    target:
      kind: Deployment|StatefulSet
