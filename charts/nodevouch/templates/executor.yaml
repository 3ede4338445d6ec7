{{- if .Values.executor.enabled }}
{{ include "nodevouch.daemonSet" (list . "executor") }}
      containers:
        - {{ include "nodevouch.container" (list . "executor") | indent 10 | trim }}
          command: [/usr/local/bin/nodevouch-node]
          args:
            - executor
            - --in-container
            - --probe-port={{ .Values.executor.probePort }}
            {{- range .Values.executor.allowedUnits }}
            - {{ printf "--allow-unit=%s" . | quote }}
            {{- end }}
            {{- range .Values.executor.allowedDirectives }}
            - {{ printf "--allow-directive=%s" . | quote }}
            {{- end }}
            {{- range .Values.executor.allowedRegistries }}
            - {{ printf "--allow-registry=%s" . | quote }}
            {{- end }}
            {{- if .Values.executor.allowReboot }}
            - --allow-reboot
            {{- end }}
            {{- if .Values.executor.openrc }}
            - --openrc
            {{- end }}
          volumeMounts:
            - {name: observer, mountPath: /run/nodevouch-observer, readOnly: true}
            - {name: state, mountPath: /var/lib/nodevouch/executor}
          {{- include "nodevouch.hostProbes" (list .Values.executor.probePort 5) | nindent 10 }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if .Values.executor.openrc }}
            # What OpenRC starts inherits the limits of whoever asked.
            privileged: true
            {{- else }}
            # systemd takes jobs from UID 0. The capability is for reaching its bus and /etc through /proc/1/root.
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE]
            seccompProfile: {type: RuntimeDefault}
            {{- with pick .Values.executor "appArmorProfile" "seLinuxOptions" }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- end }}
      volumes:
        - name: observer
          hostPath: {path: /run/nodevouch-observer, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ .Values.executor.stateDir | quote }}, type: DirectoryOrCreate}
{{- end }}
