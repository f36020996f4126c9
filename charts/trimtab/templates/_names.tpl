{{- define "trimtab.name" -}}
{{- $name := ternary .Release.Name (printf "%s-trimtab" .Release.Name) (contains "trimtab" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For cluster-scoped objects, since releases in two namespaces may share a name. */}}
{{- define "trimtab.clusterName" -}}
{{ include "trimtab.name" . }}-{{ .Release.Namespace }}
{{- end -}}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "trimtab.labels" -}}
{{ include "trimtab.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* The metadata of a namespaced object. It ends in the labels, so more can follow. */}}
{{- define "trimtab.metadata" -}}
name: {{ include "trimtab.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trimtab.labels" . | nindent 2 }}
{{- end -}}
