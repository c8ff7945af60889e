# One gateway with its store on a volume. README.md says how to make the Secret named pontoon.
# It has no disruption budget: with one pod, a budget either allows everything or blocks every drain.
apiVersion: v1
kind: ConfigMap
metadata: {name: pontoon}
data:
  pontoon.yaml: |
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
kind: StatefulSet
metadata: {name: pontoon}
spec:
  serviceName: pontoon-admin
  replicas: 1 # a second would be another gateway, with another store
  selector: {matchLabels: {app: pontoon}}
  template:
    metadata: {labels: {app: pontoon}}
    spec:
      terminationGracePeriodSeconds: 30 # above limits.drain_timeout
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pontoon
          image: pontoon # replace it with where you have pushed the image
          env:
            - name: PONTOON_ADMIN__TOKEN
              valueFrom: {secretKeyRef: {name: pontoon, key: admin-token}}
          ports:
            - {name: mqtt, containerPort: 1883}
            - {name: stomp, containerPort: 61613}
            - {name: admin, containerPort: 8161}
          livenessProbe: # it passes during recovery too
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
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
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: pontoon}
        - name: users
          secret: {secretName: pontoon, items: [{key: users.txt, path: users.txt}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
