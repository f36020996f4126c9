# Three tiers that come up in order and go away in reverse: a database, a migration that needs its
# address, and an application. The sandbox provides the HelmRepository "sandbox", whose small chart
# stands in for both releases.
apiVersion: trimtab.dev/v1alpha1
kind: Composite
metadata:
  name: shop
  namespace: default
spec:
  inputs:
    replicas: 2
  outputs:
    database: ${service.metadata.name}
    revision: ${app.status.history[0].version}
  children:
    - id: database
      template:
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {name: shop-database}
        spec:
          interval: 10m
          chart:
            spec:
              chart: hello
              sourceRef: {kind: HelmRepository, name: sandbox}

    # The Service that the database's chart makes. It is read, and never written.
    - id: service
      ref: {apiVersion: v1, kind: Service, name: "${database.metadata.name}"}

    - id: connection
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: shop-connection}
        stringData:
          url: postgres://${service.metadata.name}:${string(service.spec.ports[0].port)}/shop

    - id: migration
      recreate: true
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: shop-migration}
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: migrate
                  image: busybox:1.37
                  command: [echo, migrated]
                  envFrom:
                    - secretRef: {name: "${connection.metadata.name}"}

    - id: app
      dependsOn: [migration]
      template:
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {name: shop-app}
        spec:
          interval: 10m
          chart:
            spec:
              chart: hello
              sourceRef: {kind: HelmRepository, name: sandbox}
          values:
            replicas: ${inputs.replicas}
            greeting: Served from ${service.metadata.name}
