{{- /* As templates, since Helm never upgrades what is in crds/. */ -}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if ternary $.Values.crds.flux $.Values.crds.trimtab (hasSuffix ".fluxcd.io" $crd.spec.group) }}
{{- $keep := dict "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ merge $crd (dict "metadata" $keep) | toYaml }}
{{- end }}
{{- end }}
