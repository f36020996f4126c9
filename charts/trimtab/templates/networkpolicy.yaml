{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "http" .Values.networkPolicy.artifactsFrom "http-prom" .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: {{ $port }}
      from:
        - podSelector: {}
        {{- with $peers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- end }}
{{- end }}
