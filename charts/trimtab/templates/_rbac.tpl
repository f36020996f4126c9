{{/* A rule for each API group of our CRDs. Takes `root`, `scopes`, `suffixes` and `verbs`. */}}
{{- define "trimtab.kindRules" -}}
{{- $groups := dict -}}
{{- range $path, $_ := .root.Files.Glob "files/crds/*.yaml" -}}
  {{- $spec := ($.root.Files.Get $path | fromYaml).spec -}}
  {{- if has $spec.scope $.scopes -}}
    {{- range $.suffixes -}}
      {{- $resources := get $groups $spec.group | default list -}}
      {{- $_ := set $groups $spec.group (append $resources (print $spec.names.plural .)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $group, $resources := $groups }}
- apiGroups: [{{ $group }}]
  resources: [{{ join ", " $resources }}]
  verbs: [{{ $.verbs }}]
{{- end -}}
{{- end -}}

{{/* Gives a ClusterRole to the operator. Takes `root`, `name`, `role` and `everywhere`. */}}
{{- define "trimtab.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" .everywhere }}
metadata:
  name: {{ .name }}
  {{- if not .everywhere }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "trimtab.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "trimtab.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
