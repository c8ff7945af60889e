# Three gateways with no disk, on three NATS servers. README.md says how to make the Secret named pontoon.
apiVersion: v1
kind: ConfigMap
metadata: {name: nats}
data:
  nats.conf: |
    server_name: $SERVER_NAME
    port: 4222
    http_port: 8222
    authorization {user: pontoon, password: $QUOTED_PASSWORD}
    jetstream {
      store_dir: /data
      max_file_store: 16GB # below the volume's size
      # Without this, NATS acknowledges before it has written to the disk.
      sync_interval: always
    }
    cluster {
      name: pontoon
      port: 6222
      no_advertise: true
      authorization {user: route, password: $QUOTED_PASSWORD}
      routes: $ROUTES
    }
---
apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the servers must find each other to become ready
  selector: {app: nats}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
---
# The monitoring port has no login, and only the probes need it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats}
spec:
  podSelector: {matchLabels: {app: nats}}
  ingress:
    - {from: [{podSelector: {matchLabels: {app: pontoon}}}], ports: [{port: 4222}]}
    - {from: [{podSelector: {matchLabels: {app: nats}}}], ports: [{port: 6222}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel # one server alone never becomes ready
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity: # two servers on one machine would lose the quorum with it
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: nats}}}
      containers:
        - name: nats
          image: nats:2.15.3-alpine
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: SERVER_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: pontoon, key: nats-password}}
            # NATS reads a variable as a piece of its configuration, so these carry their own quotes.
            - name: QUOTED_PASSWORD
              value: '"$(PASSWORD)"'
            - name: ROUTES
              value: >-
                ["nats://route:$(PASSWORD)@nats-0.nats:6222",
                "nats://route:$(PASSWORD)@nats-1.nats:6222",
                "nats://route:$(PASSWORD)@nats-2.nats:6222"]
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          startupProbe: # it passes once every stream has caught up, so a rolling update keeps the quorum
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: nats}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: nats}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pontoon}
data:
  pontoon.yaml: |
    store:
      nats:
        urls: [nats://nats-0.nats:4222, nats://nats-1.nats:4222, nats://nats-2.nats:4222]
        user: pontoon
        replicas: 3
    cluster: {members: 6}
    auth: {users_file: /etc/pontoon-users/users.txt}
    limits: {drain_timeout: 20s}
---
apiVersion: v1
kind: Service
metadata: {name: pontoon}
spec:
  selector: {app: pontoon}
  ports:
    - {name: mqtt, port: 1883}
    - {name: stomp, port: 61613}
---
# Apart from the clients' ports, so that exposing those does not expose this.
apiVersion: v1
kind: Service
metadata: {name: pontoon-admin}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: pontoon}
  ports:
    - {name: admin, port: 8161}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pontoon}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: pontoon}}
  template:
    metadata: {labels: {app: pontoon}}
    spec:
      terminationGracePeriodSeconds: 45 # above preStop, limits.drain_timeout and the hand-over
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: pontoon}}}
      containers:
        - name: pontoon
          image: pontoon # replace it with where you have pushed the image
          env:
            - name: PONTOON_ADMIN__TOKEN
              valueFrom: {secretKeyRef: {name: pontoon, key: admin-token}}
            - name: PONTOON_STORE__NATS__PASSWORD
              valueFrom: {secretKeyRef: {name: pontoon, key: nats-password}}
            - name: PONTOON_CLUSTER__NODE
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: mqtt, containerPort: 1883}
            - {name: stomp, containerPort: 61613}
            - {name: admin, containerPort: 8161}
          livenessProbe: # it passes during recovery too
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          # While a dead node's members move, every node may be unready. That must not empty the Service.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
          lifecycle:
            preStop: {sleep: {seconds: 5}} # the Service forgets the pod before its ports close
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pontoon}
            - {name: users, mountPath: /etc/pontoon-users}
      volumes:
        - name: config
          configMap: {name: pontoon}
        - name: users
          secret: {secretName: pontoon, items: [{key: users.txt, path: users.txt}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pontoon}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: pontoon}}
