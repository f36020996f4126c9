{{- if .Values.aggregateRoles.view }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trimtab.clusterName" . }}-view
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- include "trimtab.kindRules" (dict "root" . "scopes" (list "Namespaced" "Cluster") "suffixes" (list "") "verbs" "get, list, watch") | trim | nindent 2 }}
{{- end }}
{{- if .Values.aggregateRoles.edit }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trimtab.clusterName" . }}-edit
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
{{- /* No status: whoever writes a source's status chooses what its releases download. */}}
rules:
  {{- include "trimtab.kindRules" (dict "root" . "scopes" (list "Namespaced") "suffixes" (list "") "verbs" "get, list, watch, create, update, patch, delete, deletecollection") | trim | nindent 2 }}
{{- end }}
