{{ include "nodevouch.daemonSet" (list . "reporter") }}
      containers:
        - {{ include "nodevouch.container" (list . "reporter") | indent 10 | trim }}
          command: [/usr/local/bin/nodevouch-node]
          args:
            - reporter
            - --in-container
            - --observer-socket=/run/nodevouch-observer/link.sock
            - {{ printf "--executor-state-dir=%s" .Values.executor.stateDir | quote }}
            - --probe-port={{ .Values.reporter.probePort }}
            - --health-rate={{ int .Values.reporter.healthRate }}
            {{- range dig "coverage" "ignore" list .Values.AsMap }}
            - {{ printf "--coverage-ignore=%s" . | quote }}
            {{- end }}
            {{- with .Values.reporter.rudpBind }}
            - {{ printf "--rudp-bind=%s" . | quote }}
            {{- end }}
            {{- with .Values.reporter.projectionBind }}
            - {{ printf "--projection-bind=%s" . | quote }}
            {{- end }}
            {{- with .Values.reporter.queryBind }}
            - {{ printf "--query-bind=%s" . | quote }}
            {{- end }}
          volumeMounts:
            - {name: run, mountPath: /run/nodevouch}
            - {name: state, mountPath: /var/lib/nodevouch/reporter}
            - {name: observer, mountPath: /run/nodevouch-observer}
          {{- /* The readiness probe tells the operator of a reporter that is stuck or cannot write, so it must fail soon. */}}
          {{- include "nodevouch.hostProbes" (list .Values.reporter.probePort 3) | nindent 10 }}
          securityContext:
            # Kubernetes grants capabilities only to root. The reporter's first act is to become 65534, keeping only
            # SYS_PTRACE and DAC_READ_SEARCH.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_READ_SEARCH, SETGID, SETUID, SYS_PTRACE]
            seccompProfile: {type: RuntimeDefault}
            {{- with pick .Values.reporter "appArmorProfile" "seLinuxOptions" }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: run
          hostPath: {path: /run/nodevouch, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ .Values.reporter.stateDir | quote }}, type: DirectoryOrCreate}
        - name: observer
          hostPath: {path: /run/nodevouch-observer, type: DirectoryOrCreate}
