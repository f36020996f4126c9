# The sandbox provides the HelmRepository "sandbox", which serves the chart beside this file.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: hello
  namespace: default
spec:
  interval: 10m
  chart:
    spec:
      chart: hello
      version: 1.x
      sourceRef: {kind: HelmRepository, name: sandbox}
  values:
    greeting: Hello from Trimtab
