# A pool of three agents on the ZooKeeper of zookeeper.yaml, and a pod to start jobs from.
#
#   od -An -N32 -tx1 /dev/urandom | tr -d ' \n' |
#     kubectl create secret generic bsp-pool --from-file=secret=/dev/stdin
#   sed 's|image: bsp-run$|image: YOUR/IMAGE|' pool.yaml | kubectl apply -f -
#   kubectl exec deploy/bsp-pool-login -- bsp-run allreduce --steps 100 --output /data/out \
#     --on pool --zk zookeeper:2181 --pool-secret /pool/secret
#
# An agent offers what its container's limits allow. `kubectl scale deploy/bsp-pool` resizes the pool.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: bsp-pool
    spec:
      accessModes: [ReadWriteMany]
      resources:
        requests: {storage: 1Gi}

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: bsp-pool
    spec:
      replicas: 3
      selector:
        matchLabels: &agents {app.kubernetes.io/name: bsp-pool}
      template:
        metadata:
          labels: *agents
        spec: &pod
          # So that what a plugin has left behind is reaped.
          shareProcessNamespace: true
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: bsp-pool}
            - name: scratch
              emptyDir: {}
            - name: secret
              secret: {secretName: bsp-pool, defaultMode: 0440}
          containers:
            - &container
              name: bsp-run
              image: bsp-run
              imagePullPolicy: IfNotPresent
              command: [bsp-run, pool, "--zk=zookeeper:2181", --secret-file=/pool/secret]
              # Kubernetes allows 30 s after SIGTERM, and --grace must be less.
              args: [--host=$(POD_IP), --policy=round-robin, --grace=10s]
              env:
                - name: POD_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.podIP}
                - {name: TMPDIR, value: /scratch}
                # What a launcher needs to resume its jobs outlives its pod.
                - {name: XDG_STATE_HOME, value: /data/.state}
              resources:
                requests: {cpu: 100m, memory: 1Gi}
                limits: {cpu: 2, memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: scratch, mountPath: /scratch}
                - {name: secret, mountPath: /pool, readOnly: true}

  # A job's launcher and masters run where its command is given, and agents must reach them there.
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: bsp-pool-login
    spec:
      selector:
        matchLabels: &login {app.kubernetes.io/name: bsp-pool-login}
      template:
        metadata:
          labels: *login
        spec:
          <<: *pod
          terminationGracePeriodSeconds: 1
          containers:
            - <<: *container
              command: [sleep, infinity]
              args: []
